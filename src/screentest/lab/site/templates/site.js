// The search, the verdicts and the order live in the address, so that a view can be sent and the back button keeps it.
const form = document.getElementById("filters");
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const cards = all(".card").map((element, place) => {
  const parts = all("h3, .badge, li, p:not(.meta), .meta > *", element).map((part) => part.textContent);
  return { element, place, home: element.parentNode, ...element.dataset, text: folded([...parts, element.dataset.words].join(" ")) };
});
const orders = {
  "": (a, b) => a.place - b.place,
  hours: (a, b) => b.seconds - a.seconds,
  name: (a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }),
};

function show() {
  const asked = new FormData(form);
  const words = (folded(asked.get("q")).match(/"[^"]+"|[^\s"]+/g) ?? []).map((word) => word.replaceAll('"', ""));
  const verdicts = asked.getAll("verdict");
  const found = new Set();
  for (const card of cards) {
    const isFound = words.every((word) => card.text.includes(word)) && (!verdicts.length || verdicts.includes(card.verdict));
    card.element.hidden = !isFound;
    if (isFound) found.add(card.element.id.slice(2));
  }
  for (const part of all(".part")) {
    const count = all(".card:not([hidden])", part).length;
    part.hidden = !count;
    part.querySelector(".count").textContent = count;
  }
  for (const trend of all(".trend")) trend.hidden = !trend.dataset.of.split(" ").some((slug) => found.has(slug));
  for (const dot of all("svg [data-of]")) dot.classList.toggle("aside", !found.has(dot.dataset.of));
  const said = found.size ? `${found.size} of ${cards.length} experiments match.` : "No experiment matches.";
  document.getElementById("found").textContent = words.length || verdicts.length ? said : "";
}

function sort() {
  for (const card of cards.sort(orders[form.elements.sort.value] ?? orders[""])) card.home.append(card.element);
}

function changed() {
  show();
  const query = String(new URLSearchParams([...new FormData(form)].filter(([, value]) => value)));
  history.replaceState(null, "", query ? `?${query}` : location.pathname);
}

function search(text) {
  form.elements.q.value = text;
  form.elements.q.focus();
  changed();
}

form.addEventListener("input", changed);
form.elements.sort.addEventListener("input", sort);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  document.querySelector(".card:not([hidden]) h3 a")?.focus();
});
document.addEventListener("click", (event) => {
  if (event.target.matches(".terms button")) search(event.target.textContent);
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") search("");
  if (event.key === "/" && event.target !== form.elements.q && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    form.elements.q.focus();
    form.elements.q.select();
  }
});

const given = new URLSearchParams(location.search);
form.elements.q.value = given.get("q") ?? "";
for (const box of all("[name=verdict]")) box.checked = given.getAll("verdict").includes(box.value);
if (Object.hasOwn(orders, given.get("sort"))) {
  form.elements.sort.value = given.get("sort");
  sort();
}
show();
