// A dot for every measurement. There may be twenty thousand, so each plot is drawn when it comes into view.

function element(tag, className, style = {}, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  Object.assign(made.style, style);
  made.append(...children);
  return made;
}

function drawStrips(figure) {
  const { values, ticks, isTime } = figures.metrics[figure.dataset.metric];
  const left = (value) => `${(100 * (value - ticks[0])) / (ticks.at(-1) - ticks[0])}%`;
  const dots = figures.renders.map((render, number) => ({ ...render, value: values[number] }));
  for (const [words, row] of Map.groupBy(dots.filter((dot) => dot.isDone && dot.value !== null), (dot) => dot.row)) {
    const track = element("div", "track", {}, ...ticks.map((tick) => element("div", "x-tick", { left: left(tick) })));
    row.forEach((dot, place) => {
      // They are spread over the row's height, so that equal values all show.
      const top = `${20 + (60 * (place + 0.5)) / row.length}%`;
      const link = element("a", `dot ${isTime && dot.hasUnfitTime ? "unfit" : dot.role}`, { left: left(dot.value), top });
      Object.assign(link, { title: `${dot.name}: ${briefly(dot.value)}`, tabIndex: -1 }, dot.address && { href: dot.address });
      track.append(link);
    });
    figure.append(element("span", "name", {}, words), track);
  }
  figure.lastChild.querySelectorAll(".x-tick").forEach((tick, n) => tick.append(element("span", "", {}, ticks[n])));
}

const stripWatcher = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      stripWatcher.unobserve(target);
      drawStrips(target);
    }
  },
  { rootMargin: "400px" },
);
for (const figure of document.querySelectorAll(".strips")) stripWatcher.observe(figure);
