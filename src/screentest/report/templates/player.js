// The page's one player: time, sound and the controls. It is given one pair after another.

class Player {
  constructor(root, onRest) {
    Object.assign(this, { root, onRest, video: root.querySelector("video"), baselineSound: root.querySelector("audio") });
    this.picture = new Picture(root.querySelector(".stage"), this.video, () => this.refresh());
    this.listen();
  }

  listen() {
    const { video } = this;
    video.addEventListener("loadedmetadata", () => this.begin());
    for (const type of ["loadeddata", "seeked", "pause"]) video.addEventListener(type, () => this.refresh());
    // A frame may reach the screen a moment after its seek has ended.
    video.addEventListener("seeking", () => video.requestVideoFrameCallback?.(() => this.refresh()));
    video.addEventListener("play", () => this.follow());
    video.addEventListener("error", () => this.root.classList.add("no-clip"));
    const timeline = this.root.querySelector(".timeline");
    const scrub = (event) => {
      const { left, width } = timeline.querySelector(".track").getBoundingClientRect();
      if (event.buttons && !event.target.closest("button")) this.goTo(Math.floor(((event.clientX - left) / width) * this.frames));
    };
    for (const type of ["pointerdown", "pointermove"]) timeline.addEventListener(type, scrub);
  }

  load(card) {
    const facts = JSON.parse(card.dataset.player);
    const file = (selector) => card.content.querySelector(selector)?.getAttribute("href");
    const { arms } = facts;
    this.fps = Math.max(...arms.map((arm) => arm.fps));
    this.frames = Math.max(...arms.map((arm) => this.toVideoFrame(arm, arm.frames)));
    Object.assign(this, { arms, loop: null, heard: arms.length - 1, worstFrame: this.toVideoFrame(arms.at(-1), facts.frame) });
    this.picture.load(facts, [0, 1].map((arm) => file(`.still[data-of="${arm}"]`)));
    this.root.classList.toggle("no-clip", !file(".video"));
    setSource(this.video, file(".video"));
    setSource(this.baselineSound, arms.length === 2 && arms[0].hasSound && file(".labelled"));
    this.goTo(this.worstFrame);
  }

  async begin() {
    const { video } = this;
    // A server that sends no byte ranges, as Python's own, allows no seeking until the whole file is held.
    if (video.src.startsWith("http") && !(video.seekable.length && video.seekable.end(0))) {
      return Promise.all([video, this.baselineSound].map(holdWhole));
    }
    video.currentTime = this.seconds;
  }

  get seconds() {
    return (this.frame + 0.5) / this.fps;
  }

  toVideoFrame(arm, frame) {
    return Math.ceil((frame * this.fps) / arm.fps - 1e-6);
  }

  press(key, shift) {
    const { picture } = this;
    const nudge = (across, down) => {
      if (picture.zoom) picture.pan(across / 8, down / 8);
      else if (picture.view === "wipe") picture.wipe = clamp(picture.wipe + across * 0.05, 0, 1);
    };
    const action = {
      " ": () => (this.video.paused ? this.play() : this.goTo(this.frame)),
      arrowleft: () => (shift ? nudge(-1, 0) : this.goTo(this.frame - 1)),
      arrowright: () => (shift ? nudge(1, 0) : this.goTo(this.frame + 1)),
      arrowup: shift && (() => nudge(0, -1)),
      arrowdown: shift && (() => nudge(0, 1)),
      1: () => picture.show("side"),
      2: () => picture.show("wipe"),
      3: () => picture.show("difference"),
      z: () => picture.hasPicture && picture.zoomIn(picture.zoom ? null : picture.popCentre(this.seconds)),
      l: () => this.toggleLoop(),
      s: () => (this.heard = (this.heard + 1) % this.arms.length),
      b: () => (picture.boxes = !picture.boxes),
      n: () => this.nextPop(),
    }[key];
    if (action) action();
    this.refresh();
    return Boolean(action);
  }

  play() {
    this.video.play().catch(() => {});
  }

  goTo(frame) {
    this.video.pause();
    this.frame = clamp(frame, 0, this.frames - 1);
    if (this.isOutsideLoop(this.frame)) this.loop = null;
    if (this.video.readyState) this.video.currentTime = this.seconds;
    this.refresh();
  }

  goToFrameOf(arm, frame) {
    this.goTo(this.toVideoFrame(arm, frame));
    this.picture.centre = this.picture.popCentre(this.seconds) ?? this.picture.centre;
    this.refresh();
  }

  nextPop() {
    const pops = this.arms.flatMap((arm) => arm.pops.map(({ frame }) => ({ arm, frame, at: this.toVideoFrame(arm, frame) })));
    const next = pops.sort((a, b) => a.at - b.at).find((pop) => pop.at > this.frame) ?? pops[0];
    if (next) this.goToFrameOf(next.arm, next.frame);
  }

  toggleLoop() {
    const reach = Math.max(1, Math.round(this.fps / 2));
    this.loop = this.loop ? null : [Math.max(this.frame - reach, 0), Math.min(this.frame + reach, this.frames - 1)];
    if (this.loop) this.play();
  }

  isOutsideLoop(frame) {
    return this.loop !== null && (frame < this.loop[0] || frame > this.loop[1]);
  }

  follow() {
    const { video } = this;
    cancelAnimationFrame(this.following);
    if (video.paused) return;
    const frame = Math.min(Math.floor(video.currentTime * this.fps), this.frames - 1);
    const isOutside = this.isOutsideLoop(frame);
    this.frame = isOutside ? this.loop[0] : frame;
    if (isOutside) video.currentTime = this.seconds;
    this.refresh();
    this.following = requestAnimationFrame(() => this.follow());
  }

  refresh() {
    if (!this.arms) return;
    this.showState();
    this.followWithSound();
    if (this.video.readyState >= 2 && !this.video.seeking) this.picture.draw(this.seconds);
    this.onRest();
  }

  showState() {
    const { arms, picture, loop } = this;
    const find = (selector) => this.root.querySelector(selector);
    const percent = (frames) => `${(100 * frames) / this.frames}%`;
    // A click is lost if the text under it is replaced between press and release.
    const write = (selector, words) => find(selector).textContent !== words && (find(selector).textContent = words);
    write("output", picture.hasPicture ? `frame ${this.frame} of 0–${this.frames - 1}` : `${(this.frame / this.fps).toFixed(1)} s`);
    write(".play", this.video.paused ? "Play" : "Pause");
    write('[data-key="z"]', picture.zoom ? `${100 * picture.zoom}%` : "Zoom");
    write(".sound", `Sound: ${arms[this.heard].name}${arms[this.heard].hasSound ? "" : " (none)"}`);
    find(".playhead").style.left = percent(this.frame + 0.5);
    Object.assign(find(".looped").style, { left: percent(loop?.[0] ?? 0), width: percent(loop ? loop[1] - loop[0] + 1 : 0) });
    const pressed = { l: loop, z: picture.zoom, b: picture.boxes, 1: picture.view === "side", 2: picture.view === "wipe", 3: picture.view === "difference" };
    for (const [key, isOn] of Object.entries(pressed)) find(`[data-key="${key}"]`).setAttribute("aria-pressed", Boolean(isOn));
    find(".views").hidden = !picture.canOverlay;
    find('[data-key="z"]').hidden = !picture.hasPicture;
    find(".popping").hidden = !arms.some((arm) => arm.pops.length);
    find(".sound").hidden = arms.length < 2 || !arms.some((arm) => arm.hasSound);
  }

  // The video carries the variant's sound. The baseline's runs muted beside it, so that a switch is instant.
  followWithSound() {
    const { video, baselineSound: sound } = this;
    video.muted = this.heard === 0 ? this.arms.length === 2 : !this.arms.at(-1).hasSound;
    sound.muted = this.heard !== 0;
    if (!sound.src || video.paused || video.currentTime >= sound.duration) return sound.pause();
    if (!sound.seeking && Math.abs(sound.currentTime - video.currentTime) > 0.15) sound.currentTime = video.currentTime;
    if (sound.paused) sound.play().catch(() => {});
  }
}

function setSource(media, source) {
  URL.revokeObjectURL(media.src);
  if (source) media.src = source;
  else media.removeAttribute("src");
  media.load();
}

async function holdWhole(media) {
  const { src } = media;
  const whole = src && (await (await fetch(src)).blob());
  if (whole && media.src === src) setSource(media, URL.createObjectURL(whole));
}
