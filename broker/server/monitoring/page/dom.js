// Makes elements, and brings the document into line with them without disturbing the reader.
// Clients choose the names that are shown, so strings enter the document only as text nodes.

/** @typedef {Record<string, string | number | false | undefined>} Attributes */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  for (const child of children) {
    if (child || child === 0) element.append(child instanceof Node ? child : String(child));
  }
  return element;
}

/** @type {(tag: string, attributes: Attributes, ...children: Child[]) => HTMLElement} */
export const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes: Attributes, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Node} node */
function isSelected(node) {
  const selection = document.getSelection();
  return selection !== null && !selection.isCollapsed && selection.containsNode(node, true);
}

/**
 * Nodes stand for the same thing if they have the same `data-key`, or none.
 * @param {Node} node
 */
const identityOf = (node) =>
  `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;

/** @param {Node} node @param {Node} wanted */
function patch(node, wanted) {
  if (node instanceof Element && wanted instanceof Element) {
    for (const name of node.getAttributeNames()) {
      if (!wanted.hasAttribute(name)) node.removeAttribute(name);
    }
    for (const { name, value } of wanted.attributes) {
      if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    }
    patchChildren(node, wanted);
  } else if (node.nodeValue !== wanted.nodeValue && !isSelected(node)) {
    node.nodeValue = wanted.nodeValue; // Selected text waits, since a change would unselect it.
  }
}

/** @param {Element} parent @param {Element} wanted */
function patchChildren(parent, wanted) {
  const unused = [...parent.childNodes];
  const nodes = [...wanted.childNodes].map((child) => {
    const index = unused.findIndex((old) => identityOf(old) === identityOf(child));
    if (index < 0) return child;
    const [old] = unused.splice(index, 1);
    patch(old, child);
    return old;
  });
  for (const old of unused) old.remove();

  // A node that is moved loses its focus and its selection, so the others move round it.
  let next = parent.firstChild;
  for (const node of nodes) {
    const stays =
      node === next ||
      (node.parentNode === parent && (node.contains(document.activeElement) || isSelected(node)));
    if (stays) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * Makes these the children of that element.
 * @type {(id: string, ...children: Child[]) => void}
 */
export const show = (id, ...children) => patchChildren(byId(id), html("div", {}, ...children));
