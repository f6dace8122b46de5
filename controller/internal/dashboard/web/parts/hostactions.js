// The buttons that change a host, as far as the user's role allows.

import {call} from '../api.js';
import {h} from '../dom.js';
import {isAdmin, mayRun} from '../session.js';
import {ask, selectField, textField} from './dialog.js';

const hours = (...amounts) => amounts.map((n) => [n * 3600, n === 1 ? '1 hour' : `${n} hours`]);
const reason = () => textField('cause', 'Reason, for others to see');

const wake = (host, change) => ({
  title: host.power === 'on' ? `Keep ${host.name} on` : `Wake ${host.name}`,
  verb: host.power === 'on' ? 'Keep on' : 'Wake',
  words: 'It stays on for this long, and may then sleep again.',
  fields: [selectField('span', 'For', hours(1, 4, 8, 24))],
  // Waking a host that somebody holds on must not cut their hold short.
  act: ({span}) => change('PUT', 'hold', {goal: 'on', for_s: +span, modest: host.hold?.goal === 'on' && !host.fault},
    `${host.name} is held on.`),
});

const hold = (host, change) => ({
  title: `Hold ${host.name}`, verb: 'Hold',
  words: 'Hepor will not switch it by itself while the hold lasts.',
  fields: [
    selectField('goal', 'Power', [['', 'Leave it as it is'], ['on', 'Keep it on'], ['off', 'Switch it off when idle']]),
    selectField('span', 'For', [[0, 'Until it is resumed'], ...hours(1, 8, 24), [7 * 86400, '1 week']]),
    reason(),
  ],
  act: ({goal, span, cause}) => change('PUT', 'hold', {goal, for_s: +span, cause}, `${host.name} is held.`),
});

const drain = (host, change) => ({
  title: `Drain ${host.name}`, verb: 'Drain',
  words: 'It gets no new work until it is resumed. Tasks that can move go elsewhere, and the rest run to their end.',
  fields: [reason()],
  act: ({cause}) => change('POST', 'drain', {cause}, `${host.name} takes no new work.`),
});

const resume = (host, change) => ({
  title: `Resume ${host.name}`, verb: 'Resume',
  words: 'This ends its hold, drain and fault.',
  act: () => change('POST', 'resume', undefined, `${host.name} is back in service.`),
});

export function hostActions(live, host) {
  const change = async (method, route, body, done) => {
    await call(method, `/hosts/${host.name}/${route}`, {body});
    live.refresh();
    return done;
  };
  const button = (action) => h('button', {'data-key': action.name, onclick: () => ask(action(host, change))},
    action(host, change).verb);
  return [
    mayRun() && wake,
    isAdmin() && hold,
    isAdmin() && !host.drain && drain,
    isAdmin() && (host.hold || host.drain || host.fault) && resume,
  ].filter(Boolean).map(button);
}
