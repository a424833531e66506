const TOKEN = "truehit-token";

export const session = new EventTarget();
export const hasToken = () => Boolean(sessionStorage.getItem(TOKEN));
export const setToken = (token) => sessionStorage.setItem(TOKEN, token);

/** Moves the link's token out of the address bar, where it would be copied and bookmarked. */
export function takeTokenFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  setToken(token);
  history.replaceState(null, "", location.pathname + location.search);
}

async function call(path, options) {
  // A header is bytes, and the token may be any text.
  const token = String.fromCharCode(...new TextEncoder().encode(sessionStorage.getItem(TOKEN) ?? ""));
  const response = await fetch(`truehit/api/${path}`, {
    ...options,
    headers: { authorization: `Bearer ${token}` },
  }).catch(() => Promise.reject(new Error("The proxy cannot be reached.")));
  if (response.ok) return response.json();
  if (response.status === 401) {
    sessionStorage.removeItem(TOKEN);
    session.dispatchEvent(new Event("refused"));
  }
  const body = await response.json().catch(() => null);
  throw new Error(body?.error?.message ?? `The proxy answered ${response.status}.`);
}

export const get = (path, query) => call(`${path}?${new URLSearchParams(query)}`);
export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body) });
