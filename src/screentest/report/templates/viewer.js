// The player stands beside the answer, on the worst pair. An address that names a pair opens it over the page.

class Viewer {
  constructor() {
    [this.root, this.home] = ["viewer", "home"].map((id) => document.getElementById(id));
    this.dialog = document.querySelector("dialog");
    this.isAlone = Boolean(this.home.closest(".alone"));
    this.player = new Player(this.root, () => this.noteAddressSoon());
    this.root.hidden = false;
    this.listen();
    this.followAddress();
  }

  listen() {
    addEventListener("hashchange", () => this.followAddress());
    document.addEventListener("keydown", (event) => this.onKey(event));
    this.dialog.addEventListener("cancel", (event) => (event.preventDefault(), this.close()));
    this.dialog.addEventListener("click", ({ target }) => target === this.dialog && this.close());
    this.root.addEventListener("pointerdown", () => (this.isTouched = true));
    // A link to the pair that the address already names would change nothing, and so open nothing.
    document.addEventListener("click", ({ target }) => target.closest("a")?.hash === location.hash && location.hash && this.followAddress());
    this.root.addEventListener("click", ({ target, detail }) => {
      const button = target.closest("button");
      if (!button) return;
      if (detail) this.root.focus({ preventScroll: true }); // After a mouse click, space must play, and not click again.
      if (button.dataset.key) return this.press(button.dataset.key);
      this.player.goToFrameOf(this.player.arms[button.dataset.arm], Number(button.dataset.frame));
      this.player.picture.stage.scrollIntoView({ block: "nearest" });
    });
  }

  // Keys go to the player while it is in view, and nothing else has a use for them.
  onKey(event) {
    const { target } = event;
    const { top, bottom } = this.player.picture.stage.getBoundingClientRect();
    const isOurs = this.dialog.open || this.root.contains(target) || (target === document.body && bottom > 0 && top < innerHeight);
    if (!isOurs || event.ctrlKey || event.metaKey || event.altKey || (event.key === " " && target.closest("button, a"))) return;
    if (this.press(event.key.toLowerCase(), event.shiftKey)) event.preventDefault();
  }

  press(key, shift) {
    const own = { c: () => this.copyLink(), o: () => this.open(), j: () => this.turn(1), k: () => this.turn(-1), escape: () => this.close() }[key];
    own?.();
    const isKnown = Boolean(own) || this.player.press(key, shift);
    this.isTouched ||= isKnown && key !== "escape";
    this.noteAddressSoon();
    return isKnown;
  }

  show(id) {
    this.id = id;
    for (const part of cardOf(id).content.children) {
      this.root.querySelector(`[data-part="${part.dataset.part}"]`).replaceWith(document.importNode(part, true));
    }
    this.player.load(cardOf(id));
  }

  open() {
    if (this.isAlone) return this.root.scrollIntoView({ block: "nearest" });
    if (this.dialog.open) return;
    this.home.style.height = `${this.home.offsetHeight}px`;
    this.dialog.append(this.root);
    this.dialog.showModal();
    this.root.focus();
    matrix?.playAll(false);
  }

  close() {
    if (!this.dialog.open) return;
    history.replaceState(null, "", location.pathname + location.search);
    this.goHome();
  }

  goHome() {
    this.isTouched = false;
    this.dialog.close();
    this.home.prepend(this.root);
    this.home.style.height = "";
    this.player.picture.view = "side";
    this.show(this.home.dataset.pair);
  }

  turn(way) {
    const every = [...document.querySelectorAll("template")].map((card) => card.id.slice("pair-".length));
    const pairs = [...new Set([...(matrix?.pairs ?? []), ...every])];
    this.open();
    this.show(pairs.at((pairs.indexOf(this.id) + way) % pairs.length));
  }

  followAddress() {
    const id = pairIn(location.hash);
    const asked = new URLSearchParams(location.hash.slice(1));
    document.getElementById("lost").hidden = !asked.has("pair") || Boolean(cardOf(id));
    if (!cardOf(id)) return this.goHome();
    this.isTouched = true;
    this.show(id);
    this.open();
    const { player } = this;
    const numbers = (name, count) => {
      const found = asked.get(name)?.split(",").map(parseFloat);
      return found?.length === count && found.every(Number.isFinite) ? found : null;
    };
    player.picture.show(["wipe", "difference"].find((view) => view === asked.get("view")) ?? "side");
    const [zoom, ...centre] = numbers("zoom", 3) ?? [0, 0.5, 0.5];
    Object.assign(player.picture, { zoom: clamp(zoom, 0, 32), centre });
    player.loop = numbers("loop", 2)?.map((frame) => clamp(Math.round(frame), 0, player.frames - 1)) ?? null;
    player.goTo(Math.round(numbers("frame", 1)?.[0] ?? player.worstFrame));
  }

  get address() {
    const { frame, loop, picture } = this.player;
    const zoom = picture.zoom && [picture.zoom, ...picture.centre.map((share) => share.toFixed(3))];
    const extras = Object.entries({ view: picture.view !== "side" && picture.view, zoom, loop }).filter(([, value]) => value);
    return `#pair=${this.id}&frame=${frame}${extras.map(([name, value]) => `&${name}=${value}`).join("")}`;
  }

  // Browsers limit how often an address may change, so it is written once the player has come to rest.
  noteAddressSoon() {
    const before = location.hash;
    clearTimeout(this.noting);
    this.noting = setTimeout(() => this.isTouched && location.hash === before && history.replaceState(null, "", this.address), 150);
  }

  async copyLink() {
    history.replaceState(null, "", this.address);
    const button = this.root.querySelector(".copy");
    try {
      await navigator.clipboard.writeText(location.href);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Copy it from the address bar"; // A page on plain HTTP has no clipboard.
    }
    setTimeout(() => (button.textContent = "Copy link"), 2500);
  }
}

const viewer = new Viewer();
