// What the page shows is in its URL's fragment, such as #topic=sports or #search=cam&sort=-rate.

export const place = () => new URLSearchParams(location.hash.slice(1));

/**
 * The fragment with these changes. An empty value removes one.
 * @param {Record<string, string>} changes
 */
export function placeWith(changes) {
  const all = Object.entries({ ...Object.fromEntries(place()), ...changes });
  return `#${new URLSearchParams(all.filter(([, value]) => value))}`.replaceAll("%2F", "/");
}
