// Chooses the round values at which a chart is labelled.

import {clock, day, minute, percent} from '../format.js';

const labelWidth = 80;
const minuteSteps = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 7 * 1440, 14 * 1440, 56 * 1440];

export function valueAxis(least, most) {
  const rough = (most - least || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 2.5, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(least / step);
  const last = Math.max(Math.ceil(most / step - 1e-9), first + 1);
  const ticks = Array.from({length: last - first + 1}, (_, i) => (first + i) * step);
  return {low: first * step, high: last * step, ticks};
}

// An axis gives [x, label] pairs for a range and a width in pixels, and the words for any x.
export const timeAxis = {
  words: clock,
  ticks(from, until, width) {
    const fits = (minutes) => minutes * 60e3 / (until - from) * width >= labelWidth;
    const step = 60e3 * (minuteSteps.find(fits) ?? minuteSteps.at(-1));
    const zone = new Date(until).getTimezoneOffset() * 60e3;
    const ticks = [];
    for (let x = Math.ceil((from - zone) / step) * step + zone; x <= until; x += step) {
      if ((until - x) / (until - from) * width > 8) ticks.push([x, (x - zone) % 864e5 === 0 ? day(x) : minute(x)]);
    }
    return ticks;
  },
};

export const loadAxis = {
  words: (load) => `at ${percent(load)} load`,
  ticks: () => [[0, 'idle'], [0.25, '25%'], [0.5, '50%'], [0.75, '75%'], [1, 'full']],
};
