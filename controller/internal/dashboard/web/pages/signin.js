import {h, show} from '../dom.js';
import {sentence} from '../format.js';
import {brand} from '../frame.js';
import {command} from '../parts/layout.js';
import {signInWithToken} from '../session.js';

export function signInPage(notice, signedIn) {
  const problem = h('p.problem', {role: 'alert'}, notice);
  const token = h('input', {type: 'password', name: 'token', required: true, autocomplete: 'off'});
  const onsubmit = (event) => {
    event.preventDefault();
    // People paste the whole line of their client file.
    const secret = token.value.match(/hepor_\w+/)?.[0];
    if (secret) signInWithToken(secret).then(signedIn, (error) => show(problem, sentence(error.message)));
    else show(problem, 'A token begins with hepor_.');
  };
  return h('form.card', {onsubmit},
    h('div.brand', brand()),
    h('h1', 'Sign in'),
    h('p', 'Run ', command('hepor dashboard'), ' in a terminal, and open the link that it prints.'),
    h('label.field', 'Or paste the token from your client file', token),
    problem,
    h('button.primary', {type: 'submit'}, 'Sign in'));
}
