// Makes elements, and brings those on the page up to date.

const svgTags = new Set(["svg", "g", "polyline", "polygon", "line", "rect", "title"]);
const handlers = ["onclick", "onchange", "onsubmit"];

/**
 * h("a.button", {href}, "text") makes an element. Text is always text, and false and null stand for nothing.
 * @param {string} name a tag, and any classes after dots
 * @returns {Element}
 */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = svgTags.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  const { class: more, share, ...attributes } = children[0]?.constructor === Object ? children.shift() : {};
  element.classList.add(...[...classes, more].filter(Boolean));
  if (share !== undefined) element.style.setProperty("--share", `${100 * share}%`);
  for (const [key, value] of Object.entries(attributes)) {
    if (handlers.includes(key) || key === "checked") element[key] = value;
    else if (present(value)) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...flatten(children));
  return element;
}

const present = (value) => value !== undefined && value !== null && value !== false;

/** @returns {Node[]} */
const flatten = (children) => children.flat(Infinity).filter(present).map((child) => (child instanceof Node ? child : new Text(child)));

/**
 * Gives an element new children. It keeps what it can of the old ones, and with them the focus, a selection and half-typed text.
 * An element with a data-key is kept only for one with the same key.
 * @param {Element} parent
 */
export function update(parent, ...children) {
  const keyOf = (node) => `${node.nodeName} ${node.dataset?.key ?? node.classList?.[0] ?? ""}`;
  const old = Map.groupBy(parent.childNodes, keyOf);
  const wanted = flatten(children).map((fresh) => {
    const kept = old.get(keyOf(fresh))?.shift();
    return kept ? patch(kept, fresh) : fresh;
  });
  for (const unused of [...old.values()].flat()) unused.remove();
  wanted.forEach((node, i) => parent.childNodes[i] === node || parent.insertBefore(node, parent.childNodes[i] ?? null));
}

function patch(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "style") old.style.cssText = value; // the policy forbids the attribute
    else if (value === null) old.removeAttribute(name);
    else if (value !== old.getAttribute(name)) old.setAttribute(name, value);
  }
  for (const name of handlers) old[name] = fresh[name];
  if (old.type === "checkbox") old.checked = fresh.checked;
  update(old, ...fresh.childNodes);
  return old;
}
