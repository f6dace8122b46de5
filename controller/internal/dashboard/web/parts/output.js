// Follows what a task prints.

import {h, printable, show} from '../dom.js';
import {card, command} from './layout.js';

// A browser grows slow with more characters than this in one element.
const kept = 200_000;
const terminalCodes = /\x1b\[[0-?]*[ -/]*[@-~]/g;
const ended = new Set(['succeeded', 'failed', 'cancelled']);

const bytesOf = (base64 = '') => Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));

export function outputCard(live, job) {
  const text = h('pre.output', {tabindex: 0, role: 'region', 'aria-label': 'Output'});
  const status = h('p.note');
  let task = 0;
  let next, decoders, size, cut, losses;

  function clear() {
    [next, size, cut, losses] = [{}, 0, false, new Set()];
    decoders = {stdout: new TextDecoder(), stderr: new TextDecoder()};
    text.replaceChildren();
  }

  function append(stream, base64) {
    const whole = decoders[stream].decode(bytesOf(base64), {stream: true});
    const part = printable(whole.slice(-kept).replace(terminalCodes, '').replace(/\r\n?/g, '\n'));
    if (part === '') return;
    cut ||= whole.length > kept;
    text.append(h('span', {class: stream}, part));
    for (size += part.length; size > kept; cut = true) {
      const oldest = text.firstChild.firstChild;
      const excess = Math.min(size - kept, oldest.length);
      size -= excess;
      if (excess === oldest.length) text.firstChild.remove();
      else oldest.deleteData(0, excess);
    }
  }

  clear();
  const restart = live.every(0, async (get) => {
    const timeout = next.attempt === undefined ? 0 : 5;
    const part = await get(`/jobs/${job.id}/tasks/${task}/output`, {...next, wait_s: timeout});
    // The task is being run again.
    if (part.next.attempt !== next.attempt && !part.moved) clear();
    const following = text.scrollHeight - text.scrollTop - text.clientHeight < 40;
    append('stdout', part.stdout);
    append('stderr', part.stderr);
    next = part.next;
    if (following) text.scrollTop = text.scrollHeight;
    const over = ended.has(part.state) && !part.more;
    for (const {stream, cause} of part.losses ?? []) losses.add(`${stream}: ${cause}`);
    text.dataset.nothing = losses.size > 0 ? 'Nothing is stored.' : over ? 'The task printed nothing.' : 'Nothing yet…';
    const logs = command(`hepor logs ${job.id}`);
    show(status, losses.size > 0 ? [`The output is incomplete (${[...losses].join(', ')}). `, logs, ' says more.']
      : cut && ['Only the end is shown. ', logs, ' prints it all.']);
    return !over;
  });

  const onchange = ({target}) => {
    if (!target.reportValidity()) return;
    task = target.valueAsNumber;
    clear();
    restart();
  };
  const last = job.attempts.reduce((most, attempt) => Math.max(most, attempt.task), job.tasks - 1);
  const picker = last > 0 && h('label.inline', 'Task',
    h('input', {type: 'number', name: 'task', min: 0, max: last, value: 0, required: true, onchange}));
  return card(['Output', picker], text, status);
}
