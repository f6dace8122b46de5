// Makes and updates elements. Strings only ever become text nodes or attribute values, never markup.

const svgTags = new Set(['svg', 'path', 'line', 'circle', 'rect', 'text', 'g']);
const handlers = ['onclick', 'oninput', 'onchange', 'onsubmit'];

// With these, text could hide, or reorder what stands around it.
const unprintable = /[\0-\x08\x0b-\x1f\x7f-\x9f\p{Bidi_Control}\u2028\u2029]/gu;

export function printable(text) {
  return text.replace(unprintable, (c) => `\\u${c.codePointAt(0).toString(16).padStart(4, '0')}`);
}

const isAbsent = (value) => value === undefined || value === null || value === false || value === '';

function nodesOf(children) {
  return children.flat(Infinity).filter((child) => !isAbsent(child))
    .map((child) => child instanceof Node ? child : document.createTextNode(printable(String(child))));
}

// h('a.button.quiet', {href}, 'text') makes an element. The attributes may be left out, and absent values are skipped.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = svgTags.has(tag)
    ? document.createElementNS('http://www.w3.org/2000/svg', tag)
    : document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (isAbsent(value) && name !== 'value') continue;
    if (name.startsWith('on')) element[name] = value;
    else if (name === 'class') classes.push(value);
    else element.setAttribute(name, value === true ? '' : value);
  }
  if (classes.length > 0) element.setAttribute('class', classes.join(' '));
  element.append(...nodesOf(children));
  return element;
}

// show gives a parent these children. It changes only what differs, so that focus, selection and scrolling survive.
export function show(parent, ...children) {
  const wanted = nodesOf(children);
  const present = [...parent.childNodes];
  wanted.forEach((node, i) => present[i] ? update(present[i], node) : parent.append(node));
  present.slice(wanted.length).forEach((node) => node.remove());
}

// Elements of different keys are never taken for each other, so that a focused button keeps its meaning.
function update(old, wanted) {
  if (old === wanted) return;
  if (old.nodeName !== wanted.nodeName || old.dataset?.key !== wanted.dataset?.key) {
    old.replaceWith(wanted);
  } else if (old instanceof Text) {
    if (old.data !== wanted.data) old.data = wanted.data;
  } else {
    old.getAttributeNames().filter((name) => !wanted.hasAttribute(name)).forEach((name) => old.removeAttribute(name));
    for (const {name, value} of wanted.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    handlers.forEach((name) => old[name] = wanted[name]);
    show(old, [...wanted.childNodes]);
  }
}
