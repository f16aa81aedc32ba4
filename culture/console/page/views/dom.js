// Making and updating elements. A string is only ever a text node.

// "button.primary" has a class. A function is a listener; false or null leaves a thing out.
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (name === "style")
      for (const pair of Object.entries(value)) element.style.setProperty(...pair);
    else if (value !== false && value != null)
      element.setAttribute(name, value === true ? "" : value);
  }
  element.classList.add(...classes);
  for (const child of children.flat(2)) if (child) element.append(child);
  return element;
}

export const button = (selector, click, ...children) =>
  h(`button${selector}`, { type: "button", click }, ...children);

const drawn = new WeakMap();

// Makes the children match `rows`, each {key, state, build}. Only a row whose state has changed is
// built again, so that selections, scrolling and the focus stay where they are.
export function sync(parent, rows) {
  const [before, after] = [drawn.get(parent) ?? new Map(), new Map()];
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  let refocus;
  for (const { key, state = null, build } of rows.filter(Boolean)) {
    const [old, signature] = [before.get(key), JSON.stringify(state)];
    after.set(key, old?.signature === signature ? old : { signature, element: build() });
    if (old && after.get(key) !== old && old.element.contains(focused))
      refocus = after.get(key).element;
  }
  for (const [key, row] of before) if (after.get(key) !== row) row.element.remove();
  let next = parent.firstChild;
  for (const { element } of after.values()) {
    if (element === next) next = next.nextSibling;
    else parent.insertBefore(element, next);
  }
  drawn.set(parent, after);
  if (refocus) twinOf(focused, refocus).focus({ preventScroll: true });
}

// Never a button with another label: a key meant for Stop must not land on Retry.
function twinOf(focused, row) {
  const label = (element) => element.ariaLabel ?? element.textContent;
  return (
    [...row.querySelectorAll("button, a")].find((each) => label(each) === label(focused)) ?? row
  );
}
