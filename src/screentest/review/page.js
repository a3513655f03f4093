// Asks the questions in turn. A vote counts as cast only once the server has saved it.

import * as screen from "./screen.js";

const $ = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const GONE = "The review is not running. Start `screentest review` again, and open its new address.";

let questions = [];
let index = 0;
let isBusy = false;

const isOpen = (question) => !question.choice;
const tally = (some) => `${some.filter((question) => question.choice).length} of ${some.length}`;

function complain(text) {
  Object.assign($("#problem"), { textContent: text, hidden: !text });
}

// Resolves to the reply, or to null once the failure is on the screen.
async function ask(path, failure, body) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  isBusy = true;
  try {
    const reply = await fetch(path, post);
    if (reply.ok) return await reply.json();
    complain(`${failure} ${await reply.text()}`);
  } catch {
    complain(`${failure} ${GONE}`);
  } finally {
    isBusy = false;
  }
  return null;
}

function enter(step, heading, hint) {
  complain("");
  document.body.dataset.step = step;
  for (const part of all("[data-in]")) part.hidden = !part.dataset.in.split(" ").includes(step);
  $("h1").textContent = heading;
  $("#hint").textContent = hint;
}

function offerChoices() {
  for (const button of all("[data-choice]")) {
    button.disabled = !screen.ready();
    button.setAttribute("aria-pressed", button.dataset.choice === questions[index]?.choice);
  }
}

function goTo(to) {
  index = to;
  const question = questions[index];
  const [pairs, pops] = [questions.filter(({ pop }) => !pop), questions.filter(({ pop }) => pop)];
  Object.assign($("progress"), { max: pairs.length, value: pairs.length - pairs.filter(isOpen).length });
  $("[data-key=backspace]").disabled = index === 0;
  $("[data-key=u]").hidden = !questions.some(isOpen);
  screen.show(question);
  offerChoices();
  if (!question) {
    const done = `${tally(pairs)} pairs` + (pops.length ? ` and ${tally(pops)} suspected pops` : "");
    return enter("end", questions.some(isOpen) ? "Some are left" : "That is all of them", `You have judged ${done}. Your votes are saved.`);
  }
  const together = ({ media }) => media === question.media;
  const place = [`Pair ${pairs.findIndex(together) + 1} of ${pairs.length}`, question.scene];
  if (question.pop) {
    const own = pops.filter(together);
    place.push(`suspected pop ${own.indexOf(question) + 1} of ${own.length}`);
    const what = question.pop.kind === "appear" ? "appear from nowhere" : "vanish into nothing";
    enter("pop", `Does something ${what} in the box?`, "At half speed. Walking in, turning or passing behind something is no pop.");
  } else if (question.onlySound) {
    enter("pair", "Which sounds better?", "Sides are drawn at random for each pair. Press S to hear each in turn, and then vote.");
  } else {
    enter("pair", "Which clip is better?", "Sides are drawn at random for each pair. Judge the picture, the motion and the sound.");
  }
  $("#place").textContent = place.filter(Boolean).join(" · ");
}

function goToOpen(from) {
  const found = questions.findIndex((question, at) => at >= from && isOpen(question));
  goTo(found < 0 ? questions.length : found);
}

async function vote(choice) {
  const { id } = questions[index];
  const reply = await ask("vote", "Your vote was not saved.", { id, choice });
  if (!reply) return;
  questions = reply.questions;
  goToOpen(questions.findIndex((question) => question.id === id) + 1);
}

async function finish() {
  if (!(await ask("finish", "The report was not written.", {}))) return;
  screen.show(null);
  enter("over", "The review has ended", "Your votes are saved, and the terminal says where the report is. You can close this tab.");
}

const keys = { backspace: () => goTo(index - 1), x: () => goTo(index + 1), u: () => goToOpen(0), enter: finish, finish };

// A key does what its button does, and only while that button can be pressed.
function press(key, isRepeat) {
  const button = all("[data-key]").find((each) => each.dataset.key === key);
  if (!button || button.disabled || !button.checkVisibility()) return false;
  if (isBusy || (isRepeat && !key.startsWith("arrow"))) return true; // a held key must not vote on pairs unseen
  if (button.dataset.choice) vote(button.dataset.choice);
  else (keys[key] ?? screen.keys[key])();
  return true;
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if ([" ", "Enter"].includes(event.key) && event.target.closest("button")) return;
  if (press(event.key.toLowerCase(), event.repeat)) event.preventDefault();
});

document.addEventListener("click", ({ target, detail }) => {
  const button = target.closest("button");
  if (detail) button?.blur(); // after a mouse click, space must play rather than click again
  if (button) press(button.dataset.key, detail > 1 && Boolean(button.dataset.choice));
});

screen.watch(offerChoices, () => complain("This pair cannot be shown. See the terminal for why, or skip it with X."));
const reply = await ask("questions", "The review did not load.");
if (reply) {
  questions = reply.questions;
  goToOpen(0);
}
