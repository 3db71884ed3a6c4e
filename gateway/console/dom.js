// Builds elements. A string only ever becomes a text node, and the content policy refuses every other way.

/** `html("a.quiet", {href}, "text")`. The attributes may be left out. One named `on…` is a listener. */
export function html(selector, ...content) {
  return build((tag) => document.createElement(tag), selector, content);
}

export function svg(selector, ...content) {
  return build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, content);
}

/** Replaces what `parent` holds. If the focus was on an element with a `data-key`, its successor gets it. */
export function fill(parent, ...children) {
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...present(children));
  if (key) parent.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

export function download(name, content) {
  const href = URL.createObjectURL(
    new Blob([JSON.stringify(content, null, 2)], { type: "application/json" }),
  );
  html("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

function build(create, selector, content) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  element.append(...present(content));
  return element;
}

const isPresent = (value) => value !== false && value !== null && value !== undefined;
const present = (children) => children.flat(Infinity).filter(isPresent);
