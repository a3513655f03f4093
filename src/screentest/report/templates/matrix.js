// The matrix: sorting, thumbnails that play, and the arrow keys.

const figures = JSON.parse(document.getElementById("figures").textContent);
const briefly = (number) => String(Math.abs(number) >= 1000 ? Math.round(number) : Number(number.toPrecision(4)));
const cardOf = (id) => document.getElementById(`pair-${id}`);
const pairIn = (hash) => new URLSearchParams(hash.slice(1)).get("pair") ?? hash.slice(1);

class Matrix {
  constructor(root) {
    this.root = root;
    this.select = root.querySelector("select");
    this.cells = [...root.querySelectorAll(".cell")];
    this.planned = [...root.querySelectorAll("table")].map((table) => [...table.rows].map((row) => [...row.cells]));
    this.inView = new Set();
    this.playing = new Map();
    this.order = figures.metrics.harm ? 1 : 0;
    this.listen();
    this.sort();
  }

  listen() {
    this.select.addEventListener("change", () => this.sort(this.order || 1));
    for (const button of this.root.querySelectorAll("[data-order]")) {
      button.addEventListener("click", () => this.sort(Number(button.dataset.order)));
    }
    this.root.querySelector(".play-all").addEventListener("click", () => this.playAll(!this.playsAll));
    for (const type of ["pointerover", "focusin"]) this.root.addEventListener(type, (event) => this.point(event));
    for (const type of ["pointerleave", "focusout"]) this.root.addEventListener(type, () => this.point());
    this.root.addEventListener("keydown", (event) => this.step(event));
    this.watcher = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries) this.inView[isIntersecting ? "add" : "delete"](target);
      this.play();
    });
  }

  sort(order = this.order) {
    this.order = order;
    const name = this.select.value;
    const metric = figures.metrics[name];
    const valueOf = (cell) => metric?.values[cell.dataset.number] ?? null;
    for (const cell of this.cells) {
      const value = valueOf(cell);
      cell.querySelector("b").textContent = value === null ? "" : name === "harm" ? value.toFixed(2) : briefly(value);
    }
    for (const button of this.root.querySelectorAll("[data-order]")) {
      button.setAttribute("aria-pressed", Number(button.dataset.order) === order);
    }
    // A row or a column ranks by its worst variant. Baselines stay first, and what has no figure goes last.
    const rank = (places) => {
      const cells = places.map((place) => place.querySelector(".cell")).filter(Boolean);
      const variants = cells.filter((cell) => !("baseline" in cell.dataset));
      if (!order || (!variants.length && this.hasVariants)) return -Number.MAX_VALUE;
      if (name === "harm" && cells.some((cell) => cell.matches(".broken"))) return -order * 1e300;
      const values = (this.hasVariants ? variants : cells).map(valueOf).filter((value) => value !== null);
      const sign = metric?.worse === "lower" ? -1 : 1;
      return values.length ? -order * Math.max(...values.map((value) => sign * value)) : Number.MAX_VALUE;
    };
    const ranked = (items, placesOf) => {
      const ranks = new Map(items.map((item) => [item, rank(placesOf(item))]));
      return items.toSorted((a, b) => ranks.get(a) - ranks.get(b));
    };
    for (const grid of ranked(this.planned, (grid) => grid.flat())) {
      const [top, ...rows] = grid;
      const columns = ranked([...top.keys()].slice(1), (column) => rows.map((row) => row[column]));
      for (const row of grid) row[0].parentNode.append(...columns.map((column) => row[column]));
      const table = top[0].closest("table");
      table.tBodies[0].append(...ranked(rows, (row) => row).map((row) => row[0].parentNode));
      this.root.querySelector(".blocks").append(table.closest(".block"));
      this.makeTabStop(table.querySelector(".cell"));
    }
  }

  get hasVariants() {
    return this.cells.some((cell) => !("baseline" in cell.dataset));
  }

  // The pairs as they now stand, which is the order in which the player goes through them.
  get pairs() {
    const own = [...this.root.querySelectorAll(".cell[href]")].filter((cell) => cell.dataset.arm === "1" || !this.hasVariants);
    return own.map((cell) => pairIn(cell.hash));
  }

  // Tab stops once in each table, and the arrows move within it.
  makeTabStop(cell) {
    for (const other of cell.closest("table").querySelectorAll('.cell[tabindex="0"]')) other.tabIndex = -1;
    cell.tabIndex = 0;
  }

  step(event) {
    const way = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
    if (!way || event.altKey || !event.target.matches(".cell")) return;
    event.preventDefault();
    const { rows } = event.target.closest("table");
    let place = event.target.parentNode;
    do place = rows[place.parentNode.rowIndex + way[0]]?.cells[place.cellIndex + way[1]];
    while (place && !place.querySelector(".cell"));
    if (!place) return;
    this.makeTabStop(place.firstChild);
    place.firstChild.focus();
  }

  point(event) {
    this.pointed = event?.pointerType === "touch" ? null : event?.target.closest(".cell");
    this.play();
  }

  playAll(isOn) {
    this.playsAll = isOn;
    this.root.querySelector(".play-all").setAttribute("aria-pressed", isOn);
    for (const cell of this.cells) this.watcher[isOn ? "observe" : "unobserve"](cell);
    this.inView.clear();
    this.play();
  }

  // A video exists only while it plays, since a browser cannot hold hundreds.
  play() {
    const wanted = new Set([...this.inView, this.pointed]);
    for (const [cell, video] of this.playing) {
      if (wanted.has(cell)) continue;
      video.removeAttribute("src");
      video.load();
      video.remove();
      this.playing.delete(cell);
    }
    for (const cell of wanted) {
      if (!cell?.hash || this.playing.has(cell)) continue;
      const src = cardOf(pairIn(cell.hash)).content.querySelectorAll(".labelled")[cell.dataset.arm].getAttribute("href");
      if (!src) continue;
      const video = Object.assign(document.createElement("video"), { src, muted: true, loop: true, playsInline: true });
      cell.firstChild.append(video);
      video.play().catch(() => video.remove());
      this.playing.set(cell, video);
    }
  }
}

const matrix = document.getElementById("matrix") && new Matrix(document.getElementById("matrix"));

// A whole row of a table leads where its link does, unless its text was being selected.
document.addEventListener("click", ({ target }) => {
  if (!target.closest("a") && getSelection().isCollapsed) target.closest(".data tr")?.querySelector(".watch")?.click();
});
