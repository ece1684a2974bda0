// Elements are built from nodes and text, never from markup, so no name can become any.
/* global shortened */
/* exported element, select, clipped, bar */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * @template {HTMLElement} [Type=HTMLElement]
 * @param {string} selector
 * @param {new () => Type} [type]
 */
function select(selector, type) {
  const found = document.querySelector(selector);
  if (!(found instanceof (type ?? HTMLElement))) throw new Error(`the page has no ${selector}`);
  return /** @type {Type} */ (found);
}

/** A name on one line, with more of it on hover. @param {string} text */
function clipped(text) {
  const span = element("span", "clipped", shortened(text));
  span.title = shortened(text, 1000);
  return span;
}

/** @param {string} className @param {number} from @param {number} width Shares of its lane. */
function bar(className, from, width) {
  const span = element("span", className);
  span.style.left = `min(${from * 100}%, 100% - 2px)`;
  span.style.width = `${width * 100}%`;
  return span;
}
