// A line chart. The pointer or the arrow keys pick a point, whose values then stand in the legend.

import {h, show} from '../dom.js';
import {timeAxis, valueAxis} from './axes.js';

const margin = {top: 12, right: 14, bottom: 24, left: 58};

// A series is {name, style, points, gap}: points are [x, y] in order, and the line breaks where two are over gap apart.
// The styles "area" and "band" are filled.
export function chart({label, format, xAxis = timeAxis, height = 200, nothing = 'Nothing is recorded for this time.'}) {
  const picture = h('svg', {height, 'aria-hidden': 'true'});
  const legend = h('figcaption');
  const plot = h('div.plot', {
    tabindex: 0, role: 'img', 'aria-label': `${label}. The arrow keys move through its values.`,
    onpointermove: (event) => pick(event.clientX), onpointerleave: () => pick(), onblur: () => pick(), onkeydown: step,
  }, picture);
  let data, picked;

  const inner = () => plot.clientWidth - margin.left - margin.right;
  const toX = (x, width) => margin.left + (x - data.from) / (data.until - data.from) * width;
  const within = (x) => x >= data.from && x <= data.until;
  const places = () => [...new Set(data.series.flatMap(({points}) => points.map(([x]) => x)))]
    .filter(within).sort((a, b) => a - b);

  function pick(clientX) {
    if (!data) return;
    const share = (clientX - plot.getBoundingClientRect().left - margin.left) / inner();
    const x = data.from + share * (data.until - data.from);
    const nearer = (a, b) => Math.abs(b - x) < Math.abs(a - x) ? b : a;
    picked = clientX === undefined || places().length === 0 ? undefined : places().reduce(nearer);
    legend.ariaLive = 'off';
    draw();
  }

  function step(event) {
    const by = {ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity}[event.key];
    if (!by || !data || event.altKey) return;
    event.preventDefault();
    const all = places();
    const at = all.includes(picked) ? all.indexOf(picked) : all.findLastIndex((x) => x <= (data.now ?? Infinity));
    picked = all[Math.min(Math.max(at + by, 0), all.length - 1)];
    legend.ariaLive = 'polite';
    draw();
  }

  function draw() {
    const width = inner();
    if (!data || width <= 0) return;
    const series = data.series.filter(({points}) => points.length > 0);
    const values = series.flatMap(({points}) => points.map(([, y]) => y));
    const {low, high, ticks} = valueAxis(Math.min(0, ...values), Math.max(data.atLeast ?? 0, ...values));
    const [floor, right] = [height - margin.bottom, margin.left + width];
    const toY = (y) => floor - (y - low) / (high - low) * (floor - margin.top);
    const at = ([x, y]) => [toX(x, width).toFixed(1), toY(y).toFixed(1)];
    const upright = (selector, x) => h(selector, {x1: toX(x, width), x2: toX(x, width), y1: margin.top, y2: floor});
    const chosen = ({points}) => points.find(([x]) => x === picked);

    show(picture,
      h('g', ticks.map((y) => [
        h('line.rule', {x1: margin.left, x2: right, y1: toY(y), y2: toY(y)}),
        values.length > 0 && h('text.y', {x: margin.left - 8, y: toY(y) + 4}, format(y))])),
      h('g', xAxis.ticks(data.from, data.until, width).map(([x, words]) =>
        h('text.x', {x: toX(x, width), y: height - 6}, words))),
      h('g', series.map((one) => h('g', {class: one.style}, runsOf(one).map((run) => shapeOf(run.map(at), toY(0)))))),
      data.now < data.until && upright('line.now', data.now),
      picked !== undefined && upright('line.cursor', picked),
      series.filter(chosen).map((one) => h('g', {class: one.style}, dot(at(chosen(one))))),
      values.length === 0 && h('text.x', {x: margin.left + width / 2, y: floor / 2 - 8}, nothing));
    show(legend,
      series.map((one) => h('span', {class: one.style}, one.name, chosen(one) && h('b', format(chosen(one)[1])))),
      picked !== undefined && h('time', xAxis.words(picked)));
  }

  // Drawing in the observer's own turn would change sizes that it has already reported.
  new ResizeObserver(() => requestAnimationFrame(draw)).observe(plot);
  return {
    element: h('figure.chart', plot, legend),
    // show takes {from, until, series}, and optionally now, and atLeast for the top of the scale.
    show(next) {
      data = next;
      draw();
    },
  };
}

function runsOf({points, gap = Infinity}) {
  const runs = [];
  points.forEach((point, i) => {
    if (i === 0 || point[0] - points[i - 1][0] > gap) runs.push([]);
    runs.at(-1).push(point);
  });
  return runs;
}

const dot = ([cx, cy]) => h('circle', {cx, cy, r: 3.5});

function shapeOf(run, zero) {
  if (run.length === 1) return dot(run[0]);
  const line = `M${run.join('L')}`;
  return [h('path.fill', {d: `${line}V${zero}H${run[0][0]}z`}), h('path.stroke', {d: line})];
}
