// Shows the view that the address names. A view keeps its state, but stops working when it is left.

/** @import { View } from "./types.js" */
import { ask } from "./api.js";
import { byId, fill, h } from "./dom.js";
import { automaton } from "./views/automaton.js";
import { bias } from "./views/bias.js";
import { mask } from "./views/mask.js";
import { reasoning } from "./views/reasoning.js";
import { start } from "./views/start.js";
import { tokenizer } from "./views/tokenizer.js";
import { validity } from "./views/validity.js";
import { workbench } from "./views/workbench.js";

/** @type {{name: string, sign: string, title: string, create: () => View, view?: View}[]} */
const VIEWS = [
  { name: "start", sign: "0", title: "Start here", create: start },
  { name: "mask", sign: "1", title: "The mask", create: mask },
  { name: "automaton", sign: "2", title: "Token by token", create: automaton },
  { name: "validity", sign: "3", title: "Asking versus forcing", create: validity },
  { name: "tokenizer", sign: "4", title: "The tokenizer trap", create: tokenizer },
  { name: "reasoning", sign: "5", title: "Room to think", create: reasoning },
  { name: "bias", sign: "6", title: "Valid, but wrong", create: bias },
  { name: "workbench", sign: "+", title: "Workbench", create: workbench },
];

const links = VIEWS.map(({ name, sign, title }) =>
  h("a", { href: `#${name}`, ariaLabel: title }, h("b", {}, sign), h("span", {}, title)),
);

/** @type {View | undefined} */
let shown;

function show() {
  const [name, query] = location.hash.slice(1).split("?");
  const index = Math.max(
    0,
    VIEWS.findIndex((entry) => entry.name === name),
  );
  const entry = VIEWS[index];
  entry.view ??= entry.create();
  links.forEach((link, other) => {
    link.ariaCurrent = other === index ? "page" : null;
  });
  document.title = `${entry.title} · Maskwright`;

  const heading = h("h1", { tabIndex: -1 }, entry.title);
  entry.view.element.querySelector("h1")?.replaceWith(heading);
  const next = VIEWS[index + 1];
  const onward = next && h("a.onward", { href: `#${next.name}` }, `Next: ${next.title} →`);
  fill(byId("view"), entry.view.element, onward);
  if (shown) {
    heading.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  shown?.leave();
  shown = entry.view;
  shown.enter?.(new URLSearchParams(query));
}

/** @param {string} theme */
function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  const other = theme === "dark" ? "light" : "dark";
  fill(byId("theme"), other === "dark" ? "Dark theme" : "Light theme").onclick = () => {
    localStorage.theme = other;
    setTheme(other);
  };
}

async function nameModel() {
  /** @type {{data: {id: string}[]}} */
  const models = await ask("v1/models");
  fill(byId("model"), models.data[0].id);
}

setTheme(
  localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"),
);
fill(byId("views"), ...links);
addEventListener("hashchange", show);
show();
nameModel().catch(() => fill(byId("model"), "no model"));
