// Plays a pair. Both sides are cut from one video, so they are always on the same frame.

const $ = (selector) => document.querySelector(selector);
const video = $("video");
const slider = $("input");
const [tracks, figures] = ["audio", "figure"].map((name) => [...document.querySelectorAll(name)]);
const canvases = figures.map((figure) => figure.lastElementChild);
const AROUND_POP_S = 0.3;
const CLOSE_UP = 480;

let question = null;
let [first, last, frame] = [0, 0, 0];
let heard = null; // browsers play no sound until asked
let isReady = false;
let unheard = new Set();
let onReady = () => {};

// A waveform is nothing to vote on, so a pair that is only sound must first be heard.
export const ready = () => isReady && !unheard.size;

export function watch(onChange, onError) {
  onReady = onChange;
  video.addEventListener("error", onError);
}

export function show(next) {
  [question, isReady] = [next, false];
  video.pause();
  if (!question) return followWithSound();
  const { pop, sides, fps, frames, media } = question;
  unheard = new Set(question.onlySound && !question.choice ? [0, 1] : []);
  const at = (own, seconds) => Math.min(Math.max(Math.round((own / sides[pop.side].fps + seconds) * fps), 0), frames - 1);
  [first, last] = pop ? [at(pop.before_frame, -AROUND_POP_S), at(pop.after_frame, AROUND_POP_S)] : [0, frames - 1];
  const sizes = pop ? [sides[pop.side], { width: CLOSE_UP, height: CLOSE_UP }] : sides;
  sizes.forEach(({ width, height }, index) => {
    Object.assign(canvases[index], { width, height });
    figures[index].style.setProperty("--share", (100 * width) / height);
  });
  $("#screen").style.setProperty("--aspect", sizes.reduce((sum, size) => sum + size.width / size.height, 0));
  slider.max = frames - 1;
  if (video.error || !video.src.includes(media)) {
    video.src = `media/${media}/both.mp4`;
    tracks.forEach((track, side) => (track.src = `media/${media}/${side ? "right" : "left"}.wav`));
  }
  video.playbackRate = pop ? 0.5 : 1;
  seek(first);
  play();
}

function play() {
  video.play().catch(() => {}); // a later pause or another pair interrupts it
  refresh();
}

function seek(to) {
  frame = Math.min(Math.max(to, 0), question.frames - 1);
  video.currentTime = (frame + 0.5) / question.fps;
}

function stopAt(to) {
  video.pause();
  seek(to);
  refresh();
}

function listen(side) {
  heard = side;
  refresh();
}

export const keys = {
  " ": () => (video.paused ? play() : stopAt(frame)),
  arrowleft: () => stopAt(frame - 1),
  arrowright: () => stopAt(frame + 1),
  s: () => listen(heard === 0 ? 1 : 0),
  m: () => listen(null),
};

// Once either is heard both run, one of them muted, so that a switch is instant.
function followWithSound() {
  tracks.forEach((track, side) => {
    track.muted = side !== heard;
    const isWanted = heard !== null && !video.paused && !question.pop && question.sides[side].sound;
    if (!isWanted || !(video.currentTime < track.duration)) return track.pause();
    if (!track.seeking && Math.abs(track.currentTime - video.currentTime) > 0.15) track.currentTime = video.currentTime;
    if (track.paused) track.play().catch(() => {});
  });
}

function draw() {
  const { pop, sides } = question;
  const copy = (canvas, side, x, y, w, h) =>
    canvas.getContext("2d").drawImage(video, x + side * sides[0].width, y, w, h, 0, 0, canvas.width, canvas.height);
  if (!pop) return sides.forEach(({ width, height }, side) => copy(canvases[side], side, 0, 0, width, height));
  const { width, height } = sides[pop.side];
  const [x, y, w, h] = pop.box;
  copy(canvases[0], pop.side, 0, 0, width, height);
  const pen = Object.assign(canvases[0].getContext("2d"), { strokeStyle: "#ff3b47", lineWidth: Math.max(1, width / 300) });
  pen.strokeRect(x, y, w, h);
  const size = Math.min(1.5 * Math.max(w, h), width, height);
  const start = (middle, room) => Math.min(Math.max(middle - size / 2, 0), room - size);
  copy(canvases[1], pop.side, start(x + w / 2, width), start(y + h / 2, height), size, size);
}

function refresh() {
  if (!question) return;
  const { pop, sides, frames } = question;
  if (video.readyState >= 2 && !video.seeking) {
    draw();
    if (!isReady) {
      isReady = true;
      onReady();
    }
  }
  $("#waiting").hidden = isReady || Boolean(video.error);
  $("#play").textContent = video.paused ? "Play" : "Pause";
  $("#listen").textContent = heard === 0 ? "Hear right" : "Hear left";
  $("[data-key=m]").disabled = heard === null;
  $("output").textContent = question.onlySound ? `${(frame / question.fps).toFixed(1)} s` : `frame ${frame} / ${frames - 1}`;
  if (isReady && !video.paused && unheard.delete(heard)) onReady();
  slider.value = frame;
  figures.forEach(({ firstElementChild: caption }, side) => {
    const isHeard = !pop && side === heard;
    const name = (pop ? [pop.side ? "The right clip" : "The left clip", "Close-up"] : ["Left", "Right"])[side];
    caption.textContent = name + (isHeard ? (sides[side].sound ? " · you hear this one" : " · it has no sound") : "");
    caption.classList.toggle("heard", isHeard);
  });
  followWithSound();
}

function onFrame(_, shown) {
  if (question && !video.paused && !video.seeking) {
    frame = Math.round(shown.mediaTime * question.fps);
    if (frame > last || frame < first - 1) seek(first);
  }
  refresh();
  video.requestVideoFrameCallback(onFrame);
}

video.requestVideoFrameCallback(onFrame);
for (const type of ["loadeddata", "seeked", "play", "pause", "error"]) video.addEventListener(type, refresh);
slider.addEventListener("input", () => stopAt(Number(slider.value)));
