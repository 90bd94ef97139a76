import { Bullseye } from "@patternfly/react-core";
import { Route, Switch } from "wouter";
import { SessionContext, useSessionState } from "./api/session.ts";
import { BuildPage } from "./pages/build.tsx";
import { DiagnosePage } from "./pages/diagnose.tsx";
import { ImagePage } from "./pages/image.tsx";
import { OverviewPage } from "./pages/overview.tsx";
import { ProjectPage } from "./pages/project.tsx";
import { ProjectsPage } from "./pages/projects.tsx";
import { PromotionPage } from "./pages/promotion.tsx";
import { RetentionPage } from "./pages/retention.tsx";
import { RolloutPage } from "./pages/rollout.tsx";
import { SignInPage } from "./pages/sign-in.tsx";
import { StreamPage } from "./pages/stream.tsx";
import { StreamHistoryPage } from "./pages/stream-history.tsx";
import { StreamsPage } from "./pages/streams.tsx";
import { Frame } from "./parts/frame.tsx";
import { Empty, Loading } from "./parts/states.tsx";
import { Shell } from "./shell.tsx";

const PROJECT = "/projects/:project";
const STREAM = `${PROJECT}/streams/:stream`;

export function App() {
  const { auth, signIn, signOut } = useSessionState();
  if (auth.state === "out") return <SignInPage problem={auth.problem} onSignIn={signIn} />;
  if (auth.state === "unknown") {
    return (
      <Bullseye component="main">
        <Loading text={auth.problem} />
      </Bullseye>
    );
  }
  return (
    <SessionContext value={auth.session} key={auth.session.user}>
      <Shell onSignOut={signOut}>
        <Pages />
      </Shell>
    </SessionContext>
  );
}

function Pages() {
  return (
    <Switch>
      <Route path="/" component={OverviewPage} />
      <Route path="/projects" component={ProjectsPage} />
      <Route path="/streams" component={StreamsPage} />
      <Route path="/retention" component={RetentionPage} />
      <Route path="/diagnose" component={DiagnosePage} />
      <Route path={PROJECT}>{({ project }) => <ProjectPage project={project} />}</Route>
      <Route path={`${PROJECT}/builds/:name`}>
        {({ project, name }) => <BuildPage project={project} name={name} />}
      </Route>
      <Route path={`${PROJECT}/deploymentconfigs/:name`}>
        {({ project, name }) => <RolloutPage kind="DeploymentConfig" project={project} name={name} />}
      </Route>
      <Route path={`${PROJECT}/deployments/:name`}>
        {({ project, name }) => <RolloutPage kind="Deployment" project={project} name={name} />}
      </Route>
      <Route path={STREAM}>{(stream) => <StreamPage stream={stream} />}</Route>
      <Route path={`${STREAM}/deleted`}>{(stream) => <StreamPage stream={stream} deleted />}</Route>
      <Route path={`${STREAM}/history`}>{(stream) => <StreamHistoryPage stream={stream} />}</Route>
      <Route path={`${STREAM}/promotion`}>{(stream) => <PromotionPage stream={stream} />}</Route>
      <Route path={`${STREAM}/images/:digest`}>
        {({ digest, ...stream }) => <ImagePage stream={stream} digest={digest} />}
      </Route>
      <Route>
        <Frame title="No such page">
          <Empty title="Nothing is at this address">The menu has all that there is.</Empty>
        </Frame>
      </Route>
    </Switch>
  );
}
