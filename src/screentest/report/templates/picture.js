// Every view is drawn from one side-by-side video, so the arms are always on the same frame.
// Nothing reads pixels back, which browsers forbid for pages opened from a folder.

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

class Picture {
  constructor(stage, video, onChange) {
    Object.assign(this, { stage, video, onChange, view: "side", wipe: 0.5, boxes: true });
    this.panes = [...stage.querySelectorAll(".pane")];
    this.canvases = this.panes.map((pane) => pane.querySelector("canvas"));
    this.canvases.forEach((canvas, number) => this.listen(canvas, number));
    new ResizeObserver(onChange).observe(stage);
  }

  listen(canvas, number) {
    let last = null;
    const shareOf = (event) => [event.offsetX / canvas.clientWidth, event.offsetY / canvas.clientHeight];
    const follow = (event) => {
      const now = shareOf(event);
      if (last.isWiping) this.wipe = clamp(now[0], 0, 1);
      else this.pan(last.at[0] - now[0], last.at[1] - now[1]);
      last.at = now;
      this.onChange();
    };
    canvas.addEventListener("pointerdown", (event) => {
      const at = shareOf(event);
      last = { at, isWiping: this.view === "wipe" && (!this.zoom || Math.abs(at[0] - this.wipe) < 0.04) };
      canvas.setPointerCapture(event.pointerId);
      follow(event);
    });
    canvas.addEventListener("pointermove", (event) => last && follow(event));
    canvas.addEventListener("lostpointercapture", () => (last = null));
    canvas.addEventListener("dblclick", (event) => {
      const arm = this.arms[number];
      const [across, down] = shareOf(event);
      const { x, y, w, h } = this.windowOn(arm);
      this.zoomIn([(x + across * w) / arm.width, (y + down * h) / arm.height]);
      this.onChange();
    });
  }

  load({ arms, hasPicture }, stills) {
    Object.assign(this, { arms, hasPicture, zoom: 0, centre: [0.5, 0.5] });
    this.canOverlay = hasPicture && arms.length === 2 && ["width", "height"].every((side) => arms[0][side] === arms[1][side]);
    this.stage.classList.remove("drawn");
    this.panes.forEach((pane, number) => {
      const still = pane.querySelector("img");
      if (stills[number]) still.src = stills[number];
      else still.removeAttribute("src");
    });
    this.show(this.canOverlay ? this.view : "side");
  }

  show(view) {
    if (view !== "side" && !this.canOverlay) return;
    this.view = this.stage.dataset.view = view;
    const shown = view === "side" ? this.arms : this.arms.slice(1);
    const names = this.arms.map((arm, number) => element("span", `arm-${number}`, {}, arm.name));
    const captions = { side: names.map((name) => [name]), wipe: [names], difference: [["The difference, four times amplified. Faint grain is the encoding of the copy."]] }[view];
    this.stage.style.setProperty("--aspects", shown.reduce((sum, arm) => sum + arm.width / arm.height, 0));
    this.stage.classList.toggle("wide", shown[0].width > shown[0].height);
    this.panes.forEach((pane, number) => {
      pane.hidden = number >= shown.length;
      if (pane.hidden) return;
      pane.style.setProperty("--aspect", shown[number].width / shown[number].height);
      pane.querySelector("figcaption").replaceChildren(...captions[number]);
      this.canvases[number].setAttribute("aria-label", view === "side" ? shown[number].name : view);
    });
  }

  // The page's pixels for one of the clip's, when all of it is in view.
  fit(arm) {
    return this.canvases[this.view === "side" ? this.arms.indexOf(arm) : 0].clientWidth / arm.width;
  }

  // The steps start at full pixels, or at the first that enlarges a clip which is already shown larger.
  zoomIn(centre) {
    const steps = [1, 2, 4, 8, 16, 32].filter((step) => step > 1.05 * this.fit(this.arms.at(-1))).slice(0, 3);
    this.centre = centre ?? this.centre;
    this.zoom = steps.find((step) => step > this.zoom) ?? 0;
  }

  // The part of an arm that is in view, in its own pixels.
  windowOn(arm) {
    const share = this.zoom ? Math.min(this.fit(arm) / this.zoom, 1) : 1;
    const [w, h] = [arm.width * share, arm.height * share];
    const x = Math.floor(clamp(this.centre[0] * arm.width - w / 2, 0, arm.width - w));
    const y = Math.floor(clamp(this.centre[1] * arm.height - h / 2, 0, arm.height - h));
    return { x, y, w, h, share };
  }

  pan(...shares) {
    const { share } = this.windowOn(this.arms.at(-1));
    const within = (value) => clamp(value, share / 2, 1 - share / 2);
    this.centre = this.centre.map((value, axis) => within(within(value) + shares[axis] * share));
  }

  popsAt(arm, seconds) {
    const frame = Math.floor(seconds * arm.fps);
    return arm.pops.filter((pop) => pop.before_frame - 2 <= frame && frame <= pop.after_frame + 2);
  }

  // The middle of the pop that is nearest in time, if one has its box up.
  popCentre(seconds) {
    const found = this.arms.flatMap((arm) => this.popsAt(arm, seconds).map((pop) => ({ arm, ...pop, off: Math.abs((pop.frame + 0.5) / arm.fps - seconds) })));
    const [nearest] = found.sort((a, b) => a.off - b.off);
    if (!nearest) return null;
    const [x, y, w, h] = nearest.box;
    return [(x + w / 2) / nearest.arm.width, (y + h / 2) / nearest.arm.height];
  }

  draw(seconds) {
    this.stage.classList.add("drawn");
    this.stage.classList.toggle("zoomed", this.zoom > 0);
    const groups = this.view === "side" ? this.arms.map((arm) => [arm]) : [this.arms];
    groups.forEach((arms, number) => {
      const canvas = this.canvases[number];
      const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.max(1, Math.round(side * devicePixelRatio)));
      if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
      const pen = canvas.getContext("2d");
      Object.assign(pen, { imageSmoothingEnabled: !this.zoom, imageSmoothingQuality: "high" });
      this.copy(pen, arms.at(-1));
      if (this.view === "wipe") this.drawWipe(pen);
      if (this.view === "difference") this.drawDifference(pen);
      if (this.boxes) for (const arm of arms) this.drawBoxes(pen, arm, seconds);
    });
  }

  copy(pen, arm, share = 1) {
    const { x, y, w, h } = this.windowOn(arm);
    const source = [arm.left + x * arm.zoom, arm.top + y * arm.zoom, share * w * arm.zoom, h * arm.zoom];
    if (share) pen.drawImage(this.video, ...source, 0, 0, share * pen.canvas.width, pen.canvas.height);
  }

  drawWipe(pen) {
    this.copy(pen, this.arms[0], this.wipe);
    pen.fillStyle = "#fff";
    pen.fillRect(this.wipe * pen.canvas.width - devicePixelRatio, 0, 2 * devicePixelRatio, pen.canvas.height);
  }

  drawDifference(pen) {
    pen.globalCompositeOperation = "difference";
    this.copy(pen, this.arms[0]);
    pen.globalCompositeOperation = "lighter";
    for (let doubling = 0; doubling < 2; doubling++) pen.drawImage(pen.canvas, 0, 0);
    pen.globalCompositeOperation = "source-over";
  }

  drawBoxes(pen, arm, seconds) {
    const { x, y, w } = this.windowOn(arm);
    Object.assign(pen, { strokeStyle: "#ff3b47", lineWidth: 2 * devicePixelRatio });
    for (const { box } of this.popsAt(arm, seconds)) {
      pen.strokeRect(...[box[0] - x, box[1] - y, box[2], box[3]].map((value) => (value * pen.canvas.width) / w));
    }
  }
}
