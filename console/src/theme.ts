const ITEM = "berth.theme";
const DARK = "pf-v6-theme-dark";
const system = matchMedia("(prefers-color-scheme: dark)");

/** Applies the theme that the user chose, or else the system's. */
export function applyTheme(): void {
  const chosen = localStorage.getItem(ITEM);
  document.documentElement.classList.toggle(DARK, chosen ? chosen === "dark" : system.matches);
}

export function toggleTheme(): void {
  const wantsDark = !document.documentElement.classList.contains(DARK);
  if (wantsDark === system.matches) localStorage.removeItem(ITEM);
  else localStorage.setItem(ITEM, wantsDark ? "dark" : "light");
  applyTheme();
}

system.addEventListener("change", applyTheme);
