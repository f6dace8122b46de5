// Asks before a change is made.

import {h, show} from '../dom.js';
import {sentence} from '../format.js';
import {frame} from '../frame.js';

// ask calls act with the fields' values, and tells the words that it returns. A refusal leaves the dialog open.
export function ask({title, words, fields = [], verb, act}) {
  const problem = h('p.problem', {role: 'alert'});
  const confirm = h('button.primary', {type: 'submit'}, verb);
  const onsubmit = async (event) => {
    event.preventDefault();
    confirm.disabled = true;
    try {
      frame.tell(await act(Object.fromEntries(new FormData(event.target))));
      dialog.close();
    } catch (error) {
      show(problem, sentence(error.message));
    }
    confirm.disabled = false;
  };
  const dialog = h('dialog', {'aria-labelledby': 'dialog-title', onclose: () => dialog.remove()}, h('form', {onsubmit},
    h('h2', {id: 'dialog-title'}, title), h('p', words), fields, problem,
    h('div.actions', h('button', {type: 'button', onclick: () => dialog.close()}, 'Back'), confirm)));
  document.body.append(dialog);
  dialog.showModal();
}

export function textField(name, label) {
  return h('label.field', label, h('input', {name, maxlength: 160, autocomplete: 'off'}));
}

// Options are [value, label] pairs.
export function selectField(name, label, options) {
  return h('label.field', label, h('select', {name}, options.map(([value, words]) => h('option', {value}, words))));
}
