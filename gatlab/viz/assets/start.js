// Mounts the explorer in a shadow root, and keeps it in the theme of the page around it.

function pageIsDark(system) {
  const { jpThemeLight, vscodeThemeKind, theme } = document.body.dataset;
  if (jpThemeLight) return jpThemeLight === "false";
  if (vscodeThemeKind) return !vscodeThemeKind.endsWith("light");
  const named = theme ?? document.documentElement.dataset.theme; // furo also has "auto"
  return named === "dark" || (named !== "light" && system.matches);
}

function followTheme(frame) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  // Weakly, so that the page's listeners do not keep a cleared output and its data alive.
  const target = new WeakRef(frame);
  const update = () => target.deref()?.setAttribute("data-theme", pageIsDark(system) ? "dark" : "light");
  const attributeFilter = ["data-theme", "data-jp-theme-light", "data-vscode-theme-kind"];
  const observer = new MutationObserver(update);
  for (const element of [document.documentElement, document.body]) {
    observer.observe(element, { attributeFilter });
  }
  system.addEventListener("change", update);
  update();
}

function start(host) {
  const { title, style, data } = JSON.parse(host.querySelector("script[type]").textContent);
  const root = html("div");
  const frame = html("section", { class: "explorer", "aria-label": title }, html("h2", {}, title), root);
  host.attachShadow({ mode: "open" }).append(html("style", {}, style), frame);
  followTheme(frame);
  mount(root, data);
}

start(document.currentScript.parentElement);
