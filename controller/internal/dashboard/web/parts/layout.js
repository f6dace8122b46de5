// The pieces that pages are laid out with.

import {h} from '../dom.js';
import {blank, number} from '../format.js';

export const heading = (title, ...beside) => h('div.heading', h('h1', title), beside);

// card puts what stands beside a title after it, in a list.
export function card(title, ...content) {
  const [text, ...beside] = [title].flat();
  return h('section.card', h('header', h('h2', text), beside), content);
}

export const empty = (...words) => h('p.empty', words);
export const note = (...words) => h('p.note', words);
export const command = (text) => h('code', text);
export const badge = (state, words = state) => h('span.badge', {'data-state': state}, words);
export const hostLink = (name) => h('a.host', {href: `#/hosts/${encodeURIComponent(name)}`}, name);
export const jobLink = (id, words = `job ${id}`) => h('a', {href: `#/jobs/${encodeURIComponent(id)}`}, words);
export const banner = (tone, ...words) => h('p.banner', {'data-state': tone}, words);

export function meter(share, label) {
  return h('meter', {min: 0, max: 1, value: share.toFixed(2), 'aria-label': label});
}

export function stat(label, value, ...detail) {
  return h('div.stat', h('span.label', label), h('strong', value), h('span.detail', detail));
}

export const commas = (items) => items.flatMap((item, i) => i > 0 ? [', ', item] : [item]);

export function hostLinks(names, most = 3) {
  if (!names?.length) return blank;
  const rest = names.length - most;
  return [commas(names.slice(0, most).map(hostLink)), rest > 0 && ` and ${number(rest)} more`];
}

// facts lists [label, value] pairs, and leaves out those without a value.
export function facts(...pairs) {
  return h('dl.facts', pairs.filter((pair) => pair && pair[1])
    .map(([label, value]) => h('div', h('dt', label), h('dd', value))));
}

// A column is [title, what to show of a row, classes]. The class "figure" aligns right, and "wide" hides on a phone.
export function table(columns, rows, keyOf = () => undefined) {
  return h('div.table', h('table',
    h('thead', h('tr', columns.map(([title, , classes]) => h('th', {scope: 'col', class: classes}, title)))),
    h('tbody', rows.map((row) => h('tr', {'data-key': keyOf(row)},
      columns.map(([, cell, classes]) => h('td', {class: classes}, cell(row))))))));
}

// choice is a row of buttons of which one is pressed, at first the first. Options are [value, label] pairs.
export function choice(label, options, chosen) {
  const buttons = options.map(([value, words], i) => h('button', {
    'aria-pressed': String(i === 0),
    onclick() {
      buttons.forEach((button) => button.setAttribute('aria-pressed', button === this));
      chosen(value);
    },
  }, words));
  return h('div.choice', {role: 'group', 'aria-label': label}, buttons);
}

export function search(label, changed) {
  return h('input', {
    type: 'search', name: 'search', placeholder: label, 'aria-label': label, spellcheck: 'false', autocomplete: 'off',
    oninput: (event) => changed(event.target.value.trim()),
  });
}

// pager takes a function for each direction in which there is more.
export function pager(back, forward, words) {
  if (!back && !forward) return null;
  const button = (label, go) => h('button', {'aria-disabled': !go && 'true', onclick: go}, label);
  return h('div.pager', h('span', words), button('Previous', back), button('Next', forward));
}
