// Puts figures into words, in the browser's locale and time zone.

export const blank = '–';

const digits = [0, 1, 2].map((most) => new Intl.NumberFormat(undefined, {maximumFractionDigits: most}));

export function number(value) {
  const size = Math.abs(value);
  return digits[size >= 100 ? 0 : size >= 10 ? 1 : 2].format(value || 0);
}

// scaled makes a format of [size, unit] pairs, smallest first.
function scaled(...units) {
  return (value) => {
    if (value === null || value === undefined) return blank;
    const [size, unit] = units.findLast(([size]) => Math.abs(value) >= size) ?? units[0];
    return `${number(value / size)}\u00a0${unit}`;
  };
}

export const watts = scaled([1, 'W'], [1e3, 'kW'], [1e6, 'MW']);
export const energy = scaled([1, 'J'], [1e3, 'kJ'], [3.6e6, 'kWh'], [3.6e9, 'MWh']);
export const bytes = scaled([1, 'B'], [2 ** 10, 'KiB'], [2 ** 20, 'MiB'], [2 ** 30, 'GiB'], [2 ** 40, 'TiB']);
const mass = scaled([1e-3, 'mg'], [1, 'g'], [1e3, 'kg'], [1e6, 't']);
export const grams = (value) => value === 0 ? '0\u00a0g' : mass(value);

// energySoFar is for work that may still run, whose energy is settled only every five minutes.
export const energySoFar = (joules, running) => joules ? `${running ? '≥\u00a0' : ''}${energy(joules)}` : blank;

// duration gives the two largest units.
export function duration(seconds) {
  if (seconds < 60) return `${number(seconds)}\u00a0s`;
  const whole = Math.round(seconds);
  const parts = [[whole / 86400, 'd'], [whole / 3600 % 24, 'h'], [whole / 60 % 60, 'min'], [whole % 60, 's']];
  const first = parts.findIndex(([amount]) => amount >= 1);
  return parts.slice(first, first + 2).filter(([amount]) => amount >= 1)
    .map(([amount, unit]) => `${Math.floor(amount)}\u00a0${unit}`).join(' ');
}

export const percent = (share) => `${digits[Math.abs(share) < 0.1 ? 1 : 0].format(share * 100 || 0)}%`;
export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? '' : 's'}`;
export const size = ({cores, memory_bytes: memory, gpus}) =>
  [count(cores, 'core'), memory > 0 && bytes(memory), gpus > 0 && count(gpus, 'GPU')].filter(Boolean).join(', ');
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// A short job costs a fraction of a cent, which must not read as nothing.
export function money(amount, currency) {
  if (amount === null || amount === undefined) return blank;
  const precision = amount !== 0 && Math.abs(amount) < 0.1
    ? {maximumSignificantDigits: 2}
    : {minimumFractionDigits: 2, maximumFractionDigits: 2};
  return /^[A-Z]{3}$/.test(currency)
    ? amount.toLocaleString(undefined, {style: 'currency', currency, ...precision})
    : `${amount.toLocaleString(undefined, precision)} ${currency ?? ''}`.trim();
}

const formatOf = (options) => new Intl.DateTimeFormat(undefined, {hourCycle: 'h23', ...options}).format;

export const minute = formatOf({hour: '2-digit', minute: '2-digit'});
export const day = formatOf({month: 'short', day: 'numeric'});
const second = formatOf({hour: '2-digit', minute: '2-digit', second: '2-digit'});

// clock leaves out the day if it is today.
export function clock(when) {
  if (!when) return blank;
  const date = new Date(when);
  return date.toDateString() === new Date().toDateString() ? second(date) : `${day(date)}, ${minute(date)}`;
}

// elapsed gives the time from one moment to another, or to now.
export function elapsed(from, until) {
  if (!from) return blank;
  return duration(Math.max(0, Math.round(((until ? Date.parse(until) : Date.now()) - Date.parse(from)) / 1000)));
}
