// Shows the view that the address names, and asks for the key when the service wants one.

import { ask, latest } from "./api.js";
import { count } from "./parts.js";
import * as views from "./views.js";

const [main, problem, keyForm, counts] = ["main", "#problem", "#key", "#counts"].map((s) => document.querySelector(s));

const show = latest(
  async () => {
    const [wanted, id = ""] = location.hash.slice(1).split("/");
    const name = Object.keys(views).includes(wanted) ? wanted : "customers";
    const model = await ask("model");
    return { name, model, elements: await views[name](model, decodeURIComponent(id)) };
  },
  ({ name, model, elements }) => {
    problem.hidden = keyForm.hidden = true;
    counts.textContent = `${count(model.users, "customer")} · ${count(model.items, "item")}`;
    for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
    main.replaceChildren(...elements);
    scrollTo(0, 0);
  },
);

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  const { status, message } = event.reason;
  problem.textContent = status === 401 ? "That is not the key." : message;
  problem.hidden = status === 401 && !sessionStorage.getItem("egcf-key");
  if (status !== 401 && status !== 403) return;
  sessionStorage.removeItem("egcf-key");
  main.replaceChildren();
  keyForm.hidden = false;
  keyForm.elements[0].focus();
});

keyForm.onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("egcf-key", keyForm.elements[0].value.trim());
  keyForm.reset();
  show();
};

addEventListener("hashchange", show);
show();
