// Making and finding elements. Text is only ever set as text.

const $ = (selector, within = document) => within.querySelector(selector);
const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const isPressed = button => button.ariaPressed === "true";

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** Calls `follow` with each event from a press of the mouse, a pen or a finger to its release. */
function onDrag(target, follow) {
  target.onpointerdown = event => {
    target.setPointerCapture(event.pointerId);
    follow(event);
  };
  target.onpointermove = event => {
    if (target.hasPointerCapture(event.pointerId)) follow(event);
  };
}
