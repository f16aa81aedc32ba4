// A view as the part of an address after `#`, and back.

/**
 * A page and its parameters. A conversation is the page `chat`, with `in`, `thread` and `msgid`.
 * @typedef {{page: string, [parameter: string]: string}} Address
 */

/**
 * A parameter with no value is left out.
 * @param {{page: string, [parameter: string]: string | null | undefined}} address
 */
export function hashOf({ page, ...parameters }) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) if (value) query.set(name, value);
  return `#/${page}${query.size ? `?${query}` : ""}`;
}

/**
 * @param {string} hash
 * @returns {Address | null}
 */
export function addressIn(hash) {
  const [, page, query] = /^#\/([a-z]+)(?:\?(.*))?$/s.exec(hash) ?? [];
  return page ? { ...Object.fromEntries(new URLSearchParams(query)), page } : null;
}
