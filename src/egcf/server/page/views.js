// The four views. Each takes the model's description and the id in the address, and returns its elements.

import { ask, latest, part } from "./api.js";
import { card, count, h, heading, itemLink, meter, nameOf, quiet, ranked, reviewRow, search } from "./parts.js";
import { recommendations } from "./reasons.js";

const SHOWN_REVIEWS = 50;
const go = (view, id) => (location.hash = `${view}/${part(id)}`);
const day = (seconds) => new Date(seconds * 1000).toLocaleDateString("en", { dateStyle: "medium", timeZone: "UTC" });

export async function customers(model, id) {
  id ||= (await ask("users?k=1")).users[0]?.user_id ?? "nobody";
  const user = `users/${part(id)}`;
  const [{ items }, { reviews }] = await Promise.all([
    ask(`${user}/recommendations?reasons=${model.scores_histories}`),
    ask(`${user}/reviews`).catch((error) => (error.status === 404 ? { reviews: [] } : Promise.reject(error))),
  ]);
  const rows = reviews.slice(0, SHOWN_REVIEWS).map((r) => reviewRow(r, model, r.timestamp && quiet(day(r.timestamp))));
  const note = reviews.length ? count(reviews.length, "review") : "No reviews, so the list is of popular items";
  return [
    heading(
      id,
      note,
      search("users", "Find a customer", (found) => go("customers", found.user_id)),
    ),
    h(
      "div.columns",
      {},
      card(
        "Recommended",
        recommendations(items, model, (item) => ask(`${user}/explanations/${part(item)}`)),
      ),
      card(
        reviews.length > rows.length ? "Their latest reviews" : "Their reviews",
        rows.length ? h("ul.rows", {}, rows) : quiet("None yet."),
      ),
    ),
  ];
}

export async function items(model, id) {
  const { items: mostReviewed } = await ask("items");
  id ||= mostReviewed[0].item_id;
  const [similar, found] = await Promise.all([ask(`items/${part(id)}/similar`), ask(`items?k=1&q=${part(id)}`)]);
  const [item] = found.items;
  const line = (each, note) => h("div.line", {}, itemLink(each), h("span.quiet.number", {}, note));
  const neighbour = (each) => [
    line(each, each.score.toFixed(2)),
    meter(Math.max(each.score, 0) / similar.items[0].score),
  ];
  const note = [item.title && item.item_id, count(item.reviews, "review")].filter(Boolean).join(" · ");
  return [
    heading(
      nameOf(item),
      note,
      search("items", "Find an item", (each) => go("items", each.item_id)),
    ),
    h(
      "div.columns",
      {},
      card("Most like it", ranked(similar.items, neighbour)),
      card(
        "Most reviewed",
        h(
          "ul.rows",
          {},
          mostReviewed.map((each) => h("li", {}, line(each, count(each.reviews, "review")))),
        ),
      ),
    ),
  ];
}

// The visitor's reviews, oldest first. They live only in this tab's memory.
let written = [];

export async function visitor(model) {
  if (!model.scores_histories) return [heading("New visitor", `A ${model.model} model cannot score a new visitor.`)];
  const [list, own] = [h("div", {}), h("div", {})];
  const history = () => written.map(({ title, ...review }) => review);
  const explain = (item_id) => ask("explanations", { item_id, history: history() });
  let before = null;
  const refresh = latest(
    () => ask("recommendations", { history: history(), reasons: true }),
    ({ items }) => {
      list.replaceChildren(recommendations(items, model, explain, before));
      before = new Set(items.map((item) => item.item_id));
      const remove = (review) => h("button.link", { onclick: () => change(review.item_id) }, "Remove");
      const rows = written.toReversed().map((review) => reviewRow(review, model, remove(review)));
      own.replaceChildren(rows.length ? h("ul.rows", {}, rows) : quiet("None yet, so the list is of popular items."));
    },
  );
  const change = (itemId, ...added) => {
    written = [...written.filter((review) => review.item_id !== itemId), ...added];
    return refresh();
  };
  await refresh();
  const form = reviewForm(model, (review) => change(review.item_id, review));
  return [
    heading("New visitor", "Write a few reviews and watch the list change. Nothing is stored."),
    h(
      "div.columns.form-first",
      {},
      h("div.stack", {}, form, card("Your reviews", own)),
      card("Recommended for you", list),
    ),
  ];
}

function reviewForm(model, add) {
  let item = null;
  const picker = search("items", "Find an item", (found, input) => {
    [item, input.value] = [found, nameOf(found)];
    input.setCustomValidity("");
    text.focus();
  });
  const text = h("textarea", { rows: 3, placeholder: "What did you think of it?", ariaLabel: "Your review" });
  const [lowest, top] = model.rating_scale ?? [];
  const stars = [1, 2, 3, 4, 5].map((n) => [(n * top) / 5, top === 5 ? `${n} ★` : `${(n * top) / 5}`]);
  const levels = !top
    ? []
    : top === 1
      ? [
          [lowest, "Disliked"],
          [1, "Liked"],
        ]
      : stars;
  const choice = ([value, label]) =>
    h("label", {}, h("input", { type: "radio", name: "rating", value, defaultChecked: value === top }), label);
  const ratings = top && h("div.choices", { role: "radiogroup", ariaLabel: "Rating" }, levels.map(choice));
  const form = h(
    "form.card",
    {},
    h("h2", {}, "Write a review"),
    picker,
    ratings,
    text,
    h("button.primary", {}, "Add review"),
  );
  const input = picker.querySelector("input");
  const unpick = () => input.setCustomValidity("Choose an item from the list.");
  input.addEventListener("input", unpick);
  unpick();
  form.onsubmit = (event) => {
    event.preventDefault();
    const rating = top ? +form.elements.rating.value : null;
    add({ item_id: item.item_id, title: item.title, text: text.value, rating, timestamp: new Date().toISOString() });
    form.reset();
    unpick();
  };
  return form;
}

export async function model(model) {
  const figure = (name) =>
    h(
      "div.card",
      {},
      h("b.number", {}, model[name].toLocaleString("en")),
      quiet(name === "users" ? "customers" : name),
    );
  return [
    heading("The model", `Fitted as ${model.model}`),
    h("div.figures", {}, ["users", "items", "reviews"].map(figure)),
    model.advice && card("A full fit is due", h("p", {}, model.advice)),
    card("Held-out accuracy", model.held_out ? accuracy(model) : quiet("The data was too small to hold any rows out.")),
  ].filter(Boolean);
}

function accuracy({ model, held_out: found }) {
  const measure = (key, title, meaning) => {
    const most = Math.max(found.model[key], found.mostpop[key]);
    const bar = (name, value, kind) => [
      h("div.line", {}, h("span", {}, name), h("span.number", {}, value.toFixed(3))),
      meter(value / most, kind),
    ];
    const bars = [...bar(model, found.model[key]), ...bar("The most popular items", found.mostpop[key], "plain")];
    return h("div", {}, h("p.name", {}, title), h("p.quiet.meaning", {}, meaning), bars);
  };
  return [
    h(
      "div.accuracy",
      {},
      measure("recall", "Recall@10", "The share of held-out items that were in the top ten"),
      measure("ndcg", "nDCG@10", "The same, with more credit for a higher place"),
    ),
    quiet(
      `Measured on ${found.rows} (${count(found.users, "customer")}). Those rows also chose the settings, so the figures are a little optimistic.`,
    ),
  ];
}
