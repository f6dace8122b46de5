// Power and load over time, for the cluster with its forecast, or for one host.

import {percent, watts} from '../format.js';
import {chart} from './chart.js';
import {choice} from './layout.js';

const hour = 3600e3;
const shortestSpan = 60e3;
// The forecast takes this share of the history's width.
const ahead = 1 / 4;

// The last hour comes from the leader's samples, which are only of the whole cluster.
const spans = [[hour, 'Hour'], [24 * hour, 'Day'], [7 * 24 * hour, 'Week'], [30 * 24 * hour, 'Month']];

// forecastLine continues a history, and ends at the chart's edge.
export function forecastLine(start, points, until) {
  const line = [start];
  for (const [x, y] of points.filter(([x]) => x > start[0])) {
    const [lastX, lastY] = line.at(-1);
    if (x > until) return [...line, [until, lastY + (y - lastY) * (until - lastX) / (x - lastX)]];
    line.push([x, y]);
  }
  return line.length > 1 ? line : [];
}

export const pointsOf = (samples, key) => samples.map((sample) => [Date.parse(sample.time), sample[key]]);

// A point is the mean of the step that starts at its time, so the last holds to the end of that step.
function untilItsEnd({points, step_s: step, until}) {
  const last = points.at(-1);
  const end = last && new Date(Math.min(Date.parse(last.time) + step * 1000, Date.parse(until))).toISOString();
  return {points: last ? [...points, {...last, time: end}] : [], step_s: step};
}

export function usageCharts(live, {host, height} = {}) {
  const power = chart({label: 'Power over time', format: watts, height});
  const load = chart({label: 'Load over time', format: percent, height});
  let span = hour;
  let recent = [];
  let forecast = [];
  let past = null;
  let fetched = 0;
  let shown = null;

  async function read(get) {
    if (span === hour && !host) {
      const fresh = await get('/dashboard/recent', {since: recent.at(-1)?.time});
      recent = [...recent, ...fresh].filter(({time}) => Date.parse(time) > Date.now() - hour);
      return {points: recent, step_s: 60};
    }
    if (Date.now() - fetched > 15e3) {
      past = untilItsEnd(await get('/usage', {host, from: new Date(Date.now() - span).toISOString()}));
      fetched = Date.now();
    }
    return past;
  }

  function draw({points, step_s: step}) {
    const now = Math.max(Date.now(), Date.parse(points.at(-1)?.time) || 0);
    const from = points.length > 0 ? Math.min(Date.parse(points[0].time), now - shortestSpan) : now - span;
    const until = forecast.length > 0 ? Math.min(now + (now - from) * ahead, Date.parse(forecast.at(-1).time)) : now;
    const history = (key, name, style) => ({name, style, points: pointsOf(points, key), gap: step * 2500});
    const coming = (key, own, name, style) => ({
      name, style, points: points.length > 0
        ? forecastLine(pointsOf(points.slice(-1), own)[0], pointsOf(forecast, key), until) : [],
    });
    // Until the forecaster has seen its own errors, its upper bound is only the forecast again.
    const bounded = (key) => forecast.some((point) => point[`${key}_upper`] > point[key]);
    const outlook = (key) => [coming(key, key, 'Forecast', 'forecast'),
      ...bounded(key) ? [coming(`${key}_upper`, key, 'At most', 'band')] : []];
    const range = {from, now, until: Math.max(until, now)};
    power.show({...range, series: [
      history('watts', 'Drawn', 'area'), history('always_on_watts', 'If always on', 'baseline'), ...outlook('watts')]});
    load.show({...range, atLeast: host ? 1 : 0.2,
      series: [history('load', 'Cores reserved', 'area second'), ...outlook('load')]});
  }

  const restart = live.every(3000, async (get) => draw(shown = await read(get)));
  if (!host) {
    live.every(10e3, async (get) => {
      forecast = (await get('/forecast')).points;
      if (shown) draw(shown);
    });
  }
  const picker = choice('Period', spans, (chosen) => {
    [span, fetched] = [chosen, 0];
    restart();
  });
  return {power: power.element, load: load.element, picker};
}
