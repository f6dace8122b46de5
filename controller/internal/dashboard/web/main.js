// Shows the page that the address names. All of it stands after "#", which a browser sends to no server.

import {Refusal} from './api.js';
import {h} from './dom.js';
import {sentence} from './format.js';
import {frame} from './frame.js';
import {Live} from './live.js';
import {decisionsPage} from './pages/decisions.js';
import {energyPage} from './pages/energy.js';
import {hostPage} from './pages/host.js';
import {hostsPage} from './pages/hosts.js';
import {jobPage} from './pages/job.js';
import {jobsPage} from './pages/jobs.js';
import {overviewPage} from './pages/overview.js';
import {quotesPage} from './pages/quotes.js';
import {signInPage} from './pages/signin.js';
import {empty, heading} from './parts/layout.js';
import {forget, identify, signInWithLink} from './session.js';

// A page gets a Live and what the pattern caught, and returns its elements. The patterns admit nothing that could
// change the meaning of an API path.
const pages = [
  [/^\/?$/, overviewPage],
  [/^\/hosts$/, hostsPage],
  [/^\/hosts\/(\w[\w.-]*)$/, hostPage],
  [/^\/jobs$/, jobsPage],
  [/^\/jobs\/(\d+)$/, jobPage],
  [/^\/quotes$/, quotesPage],
  [/^\/energy$/, energyPage],
  [/^\/decisions$/, decisionsPage],
  [/^/, () => [heading('No such page'), empty(h('a', {href: '#/'}, 'Go to the overview'))]],
];

let live;

async function open(notice) {
  live?.close();
  const current = live = new Live((trouble) => frame.trouble(trouble));
  const code = location.hash.match(/^#\/sign-in\/(.+)$/)?.[1];
  if (code) {
    history.replaceState(null, '', '#/');
    await signInWithLink(code).catch((error) => notice = sentence(error.message));
  }
  let user;
  try {
    user = await identify();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    notice = sentence(error.message);
    if (error.code === 'unavailable') setTimeout(() => current === live && open(), 2000);
    else forget();
  }
  if (current !== live) return;
  if (!user) return frame.bare(signInPage(notice, () => open()));
  const path = location.hash.slice(1);
  const [pattern, page] = pages.find(([pattern]) => pattern.test(path));
  frame.page(path, page(live, ...path.match(pattern).slice(1)), () => open());
  if (code && notice) frame.tell(`${notice}. You are still signed in as ${user.name}.`);
}

addEventListener('hashchange', () => open());
addEventListener('signed-out', () => {
  forget();
  open('Your session has ended.');
});
// Another tab has signed in or out.
addEventListener('storage', (event) => event.key === 'hepor-session' && location.reload());
open();
