// Light or dark: the system's choice, until the user makes one.

const STORED_THEME = "writ.theme";

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(STORED_THEME) ?? "";
}

export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  if (localStorage.getItem(STORED_THEME)) localStorage.removeItem(STORED_THEME);
  else localStorage.setItem(STORED_THEME, system === "dark" ? "light" : "dark");
  applyTheme();
}
