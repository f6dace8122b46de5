// Calls the API with the session's token. The token is no cookie, so no other site or port can make a browser send it.

const storageKey = 'hepor-session';

export class Refusal extends Error {
  constructor({code, message}) {
    super(message);
    this.code = code;
  }
}

export function storedSession() {
  try {
    const session = JSON.parse(localStorage.getItem(storageKey));
    return Date.parse(session.expires) > Date.now() ? session : null;
  } catch {
    return null;
  }
}

export function storeSession(session) {
  if (session) localStorage.setItem(storageKey, JSON.stringify(session));
  else localStorage.removeItem(storageKey);
}

// call fails with a Refusal, unless it was aborted. A session that has ended is also announced as a "signed-out" event.
export async function call(method, path, {query = {}, body, signal, token} = {}) {
  const parameters = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const secret = token ?? storedSession()?.token;
  let response, answer;
  try {
    response = await fetch(`/v1${path}?${parameters}`, {
      method, signal, body: body && JSON.stringify(body), credentials: 'omit',
      headers: secret ? {Authorization: `Bearer ${secret}`} : {},
    });
    answer = response.status === 204 ? null : await response.json();
  } catch {
    signal?.throwIfAborted();
    throw new Refusal({code: 'unavailable', message: 'the controller does not answer'});
  }
  if (response.ok) return answer;
  if (response.status === 401 && token === undefined) dispatchEvent(new Event('signed-out'));
  throw new Refusal(answer);
}
