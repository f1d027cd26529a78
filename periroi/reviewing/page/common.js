// What the page's scripts share. Text reaches the page only as text nodes, never as markup.

export const SIDES = ["right", "left"];
export const byId = (id) => document.getElementById(id);
export const address = (path, query) => `${path}?${new URLSearchParams(query)}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function request(url, options) {
  let response;
  try {
    response = await fetch(url, options);
  } catch {
    throw new Error("periroi review has stopped. Earlier changes are saved; start it again to go on.");
  }
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const get = async (path, query = {}) => (await request(address(path, query))).json();

// With keepalive, a change that is on its way outlives a reload.
export const post = async (path, body = {}) =>
  (await request(path, { method: "POST", body: JSON.stringify(body), keepalive: true })).json();

export function tell(text, kind = "") {
  Object.assign(byId("status"), { textContent: text, className: kind });
}

/** Offer a column's values in an input's datalist, while the user types. */
export function suggest(input, columnOf) {
  async function offer() {
    const values = await get("values", { column: columnOf(), like: input.value }).catch(() => []);
    input.list.replaceChildren(...values.map((value) => new Option(value)));
  }
  input.addEventListener("input", offer);
  input.addEventListener("focus", offer);
}
