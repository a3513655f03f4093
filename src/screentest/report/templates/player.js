"use strict";
// Every view is drawn from one side-by-side video, so the arms are always on the same frame.
// Nothing reads pixels back, which browsers forbid for pages opened from a folder.

const players = [];
let active = null;

class Player {
  constructor(root) {
    this.root = root;
    this.arms = JSON.parse(root.dataset.arms);
    this.video = root.querySelector("video");
    this.baselineSound = root.querySelector("audio");
    this.canvas = root.querySelector("canvas");
    this.fps = Math.max(...this.arms.map((arm) => arm.fps));
    this.frames = Math.max(...this.arms.map((arm) => Math.ceil((arm.frames * this.fps) / arm.fps - 1e-6)));
    this.isOnlySound = root.classList.contains("only-sound");
    this.canOverlay = !this.isOnlySound && this.arms.every((arm) => arm.width === this.arms[0].width && arm.height === this.arms[0].height);
    Object.assign(this, { frame: 0, wipe: 0.5, boxes: true, heard: this.arms.length - 1 });
    this.listen();
    this.show("side");
    root.classList.add("ready");
  }

  listen() {
    for (const type of ["loadeddata", "seeked", "play", "pause"]) this.video.addEventListener(type, () => this.refresh());
    this.video.addEventListener("error", () => this.root.classList.remove("ready"));
    const onFrame = (_, shown) => {
      if (!this.video.paused) this.frame = Math.round(shown.mediaTime * this.fps);
      this.refresh();
      this.video.requestVideoFrameCallback(onFrame);
    };
    this.video.requestVideoFrameCallback(onFrame);
    this.root.addEventListener("pointerdown", () => activate(this));
    this.root.addEventListener("focusin", () => activate(this));
    this.root.addEventListener("click", ({ target, detail }) => {
      const button = target.closest("button");
      if (!button) return;
      if (detail) button.blur(); // after a mouse click, space must play rather than click again
      if (button.dataset.key) return this.press(button.dataset.key);
      this.goToFrameOf(this.arms[button.dataset.arm], Number(button.dataset.frame));
      this.canvas.scrollIntoView({ block: "nearest" });
    });
    onDrag(this.root.querySelector(".timeline"), (share) => this.goTo(Math.floor(share * this.frames)));
    onDrag(this.canvas, (share) => this.moveWipe(share));
  }

  load() {
    for (const media of [this.video, this.baselineSound]) if (media) media.preload = "auto";
  }

  press(key, shift) {
    const step = (way) => (shift ? this.moveWipe(this.wipe + way * 0.05) : this.goTo(this.frame + way));
    const action = {
      " ": () => (this.video.paused ? this.video.play().catch(() => {}) : this.goTo(this.frame)),
      arrowleft: () => step(-1),
      arrowright: () => step(1),
      1: () => this.show("side"),
      2: () => this.show("wipe"),
      3: () => this.show("difference"),
      s: () => (this.heard = (this.heard + 1) % this.arms.length),
      b: () => (this.boxes = !this.boxes),
      n: () => this.nextPop(),
    }[key];
    action?.();
    this.refresh();
    return Boolean(action);
  }

  goTo(frame) {
    this.load();
    this.video.pause();
    this.frame = Math.min(Math.max(frame, 0), this.frames - 1);
    this.video.currentTime = (this.frame + 0.5) / this.fps;
    this.refresh();
  }

  toVideoFrame(arm, frame) {
    return Math.ceil((frame * this.fps) / arm.fps - 1e-6);
  }

  goToFrameOf(arm, frame) {
    this.goTo(this.toVideoFrame(arm, frame));
  }

  nextPop() {
    const frames = this.arms.flatMap((arm) => arm.pops.map((pop) => this.toVideoFrame(arm, pop.frame)));
    frames.sort((a, b) => a - b);
    if (frames.length) this.goTo(frames.find((frame) => frame > this.frame) ?? frames[0]);
  }

  moveWipe(share) {
    if (this.view === "wipe") this.wipe = Math.min(Math.max(share, 0), 1);
    this.refresh();
  }

  show(view) {
    if (view !== "side" && !(this.canOverlay && this.arms.length === 2)) return;
    this.view = this.root.dataset.view = view;
    const shown = view === "side" ? this.arms : this.arms.slice(1);
    this.canvas.width = shown.reduce((width, arm) => width + arm.width, 0);
    this.canvas.height = Math.max(...shown.map((arm) => arm.bar + arm.height));
    this.canvas.style.setProperty("--aspect", this.canvas.width / this.canvas.height);
    this.refresh();
  }

  refresh() {
    const { root } = this;
    root.dataset.heard = this.heard;
    const place = this.isOnlySound ? `${(this.frame / this.fps).toFixed(1)} s` : `frame ${this.frame} of 0–${this.frames - 1}`;
    root.querySelector("output").textContent = place;
    root.querySelector(".playhead").style.left = `${(100 * (this.frame + 0.5)) / this.frames}%`;
    root.querySelector(".play span").textContent = this.video.paused ? "Play" : "Pause";
    root.querySelector(".boxes")?.setAttribute("aria-pressed", this.boxes);
    for (const button of root.querySelectorAll("button[data-view]")) {
      button.setAttribute("aria-pressed", button.dataset.view === this.view);
      button.disabled = button.dataset.view !== "side" && !this.canOverlay;
    }
    this.followWithSound();
    if (this.video.readyState >= 2 && !this.video.seeking) this.draw();
  }

  // The video carries the variant's sound. The baseline's runs muted beside it, so that a switch is instant.
  followWithSound() {
    const { video, baselineSound: sound } = this;
    video.muted = this.heard === 0 ? this.arms.length === 2 : !this.arms.at(-1).hasSound;
    if (!sound) return;
    sound.muted = this.heard !== 0;
    if (video.paused || video.currentTime >= sound.duration) return sound.pause();
    if (!sound.seeking && Math.abs(sound.currentTime - video.currentTime) > 0.15) sound.currentTime = video.currentTime;
    if (sound.paused) sound.play().catch(() => {});
  }

  draw() {
    const pen = this.canvas.getContext("2d");
    const { width, height } = this.canvas;
    const [baseline, variant] = this.arms;
    const copy = (arm, x, y, w, h, to = x) => pen.drawImage(this.video, arm.left + x, y, w, h, to, y, w, h);
    if (this.view === "side") {
      pen.drawImage(this.video, 0, 0);
    } else if (this.view === "wipe") {
      const split = Math.round(this.wipe * width);
      copy(variant, 0, 0, width, height);
      copy(baseline, 0, 0, split, height);
      copy(baseline, 0, 0, width / 2, baseline.bar);
      copy(variant, 0, 0, width / 2, variant.bar, width / 2);
      pen.fillStyle = "#fff";
      pen.fillRect(split - 1, variant.bar, 2, height);
    } else {
      copy(variant, 0, 0, width, height);
      pen.globalCompositeOperation = "difference";
      copy(baseline, 0, 0, width, height);
      pen.globalCompositeOperation = "lighter";
      for (let doubling = 0; doubling < 2; doubling++) pen.drawImage(this.canvas, 0, 0);
      pen.globalCompositeOperation = "source-over";
      copy(variant, 0, 0, width, variant.bar);
    }
    if (this.boxes) this.drawBoxes(pen);
  }

  drawBoxes(pen) {
    pen.strokeStyle = "#ff3b47";
    pen.lineWidth = Math.max(2, this.canvas.width / 500);
    for (const arm of this.arms) {
      const frame = (this.frame * arm.fps) / this.fps;
      for (const pop of arm.pops.filter((pop) => pop.before_frame - 2 <= frame && frame <= pop.after_frame + 2)) {
        const [x, y, w, h] = pop.box.map((value) => value * arm.zoom);
        pen.strokeRect(x + (this.view === "side" ? arm.left : 0), y + arm.bar, w, h);
      }
    }
  }
}

function onDrag(element, action) {
  const follow = (event) => {
    const { left, width } = element.getBoundingClientRect();
    if (event.buttons && !event.target.closest("button")) action((event.clientX - left) / width);
  };
  element.addEventListener("pointerdown", follow);
  element.addEventListener("pointermove", follow);
}

function activate(player) {
  if (active && active !== player && !active.video.paused) active.goTo(active.frame);
  active = player;
  for (const each of players) each.root.classList.toggle("active", each === player);
}

// How much of a player's picture is in the window.
function visibility(player) {
  const { top, bottom, height } = player.canvas.getBoundingClientRect();
  return (Math.min(bottom, innerHeight) - Math.max(top, 0)) / height;
}

// Keys go to the player last touched while it is in view, and else to the one most in view.
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || !active) return;
  if (event.key === " " && event.target.closest("button, a")) return;
  if (visibility(active) < 0.3) activate(players.reduce((a, b) => (visibility(b) > visibility(a) ? b : a)));
  if (visibility(active) > 0 && active.press(event.key.toLowerCase(), event.shiftKey)) event.preventDefault();
});

if ("requestVideoFrameCallback" in HTMLVideoElement.prototype) {
  for (const root of document.querySelectorAll(".player")) {
    const player = new Player(root);
    players.push(player);
    new IntersectionObserver((seen) => seen.at(-1).isIntersecting && player.load(), { rootMargin: "300px" }).observe(root);
  }
  if (players.length) activate(players[0]);
}
