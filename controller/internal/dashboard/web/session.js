// Signs in and out, and knows what the user may do. The API checks that again.

import {call, storedSession, storeSession} from './api.js';

export let me = null;

export const isAdmin = () => me.role === 'admin';
export const mayRun = () => me.role !== 'viewer';
export const controls = (job) => isAdmin() || me.name === job.owner && me.id === job.owner_id;

export async function signInWithLink(code) {
  storeSession(await call('POST', '/dashboard/sessions', {body: {code}, token: ''}));
  me = null;
}

// A lasting token is traded for a session too, so that the browser never keeps it.
export async function signInWithToken(token) {
  await signInWithLink((await call('POST', '/dashboard/links', {token})).code);
}

// identify returns the user, or null if nobody is signed in.
export async function identify() {
  const session = storedSession();
  if (!session) return me = null;
  return me ??= await call('GET', '/me', {token: session.token});
}

export function forget() {
  storeSession(null);
  me = null;
}

export async function signOut() {
  try {
    await call('DELETE', `/tokens/${storedSession()?.id}`);
  } finally {
    forget();
  }
}
