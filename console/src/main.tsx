import "@patternfly/react-core/dist/styles/base.css";
import { createRoot } from "react-dom/client";
import { Router } from "wouter";
import { CONSOLE_PATH } from "#features/console/protocol";
import { AUTHORIZE_PAGE } from "#features/oauth/protocol";
import { App } from "./app.tsx";
import { AuthorizePage } from "./pages/sign-in.tsx";
import { applyTheme } from "./theme.ts";
import "./console.css";

applyTheme();
createRoot(document.getElementById("root") as HTMLElement).render(
  <Router base={CONSOLE_PATH}>{location.pathname === AUTHORIZE_PAGE ? <AuthorizePage /> : <App />}</Router>,
);
