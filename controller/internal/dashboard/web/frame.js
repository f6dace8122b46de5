// What stands around every page: the navigation, the user, the theme, and word of success or trouble.

import {h, show} from './dom.js';
import {sentence} from './format.js';
import {icon} from './parts/icon.js';
import {me, signOut} from './session.js';

const sections = ['Overview', 'Hosts', 'Jobs', 'Quotes', 'Energy', 'Decisions'];
const themeKey = 'hepor-theme';
const toastTime = 6000;

const root = document.documentElement;
const bar = h('header.bar');
const trouble = h('div.trouble', {role: 'alert'});
const main = h('main', {tabindex: -1});
const toast = h('div.toast', {role: 'status'});
const skip = h('button.skip', {onclick: () => main.focus()}, 'Skip to the content');
let toastTimer;

root.dataset.theme = localStorage.getItem(themeKey) ?? '';

// Switching back to the system's theme follows the system again.
function switchTheme() {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const other = (root.dataset.theme || system) === 'dark' ? 'light' : 'dark';
  localStorage.setItem(themeKey, root.dataset.theme = other === system ? '' : other);
}

export const brand = () => [h('img', {src: '/dashboard/icon.svg', alt: 'Hepor', width: 28, height: 28}),
  h('span', {'aria-hidden': 'true'}, 'Hepor')];

function sectionLink(name, path) {
  const own = name === 'Overview' ? '' : name.toLowerCase();
  const current = (path.split('/')[1] ?? '') === own;
  return h('a', {href: `#/${own}`, 'aria-current': current && 'page'}, icon(name.toLowerCase()), h('span', name));
}

const tool = (name, label, onclick) => h('button.tool', {'aria-label': label, title: label, onclick}, icon(name));

export const frame = {
  bare(content) {
    document.title = 'Sign in · Hepor';
    document.body.replaceChildren(h('main.bare', content));
  },

  page(path, content, signedOut) {
    show(bar,
      h('a.brand', {href: '#/'}, brand()),
      h('nav', {'aria-label': 'Sections'}, sections.map((name) => sectionLink(name, path))),
      h('span.user', me.name, me.name !== me.role && h('small', me.role)),
      tool('theme', 'Switch between light and dark', switchTheme),
      tool('leave', 'Sign out', () => signOut().then(signedOut, signedOut)));
    main.replaceChildren(...content);
    document.title = `${main.querySelector('h1').textContent} · Hepor`;
    this.trouble();
    if (main.isConnected) {
      document.querySelector('dialog')?.close();
      main.focus({preventScroll: true});
      scrollTo(0, 0);
    } else {
      document.body.replaceChildren(skip, bar, trouble, main, toast);
    }
  },

  trouble(refusal) {
    const stale = refusal?.code === 'unavailable';
    main.classList.toggle('stale', stale);
    show(trouble, refusal && sentence(refusal.message), stale && '. What you see may be old. Trying again…');
  },

  tell(text) {
    show(toast, text);
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => show(toast), toastTime);
  },
};
