// What the tests' scripts use to act on a page and read it.

const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((node) => node.textContent);
const shown = (selector) =>
  all(selector)
    .filter((node) => node.checkVisibility())
    .map((node) => node.textContent);
const laidOut = () => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
const column = (number) => texts(`#page tbody tr > :nth-child(${number})`);
const find = (selector, text) => all(selector).find((node) => node.textContent === text);
const press = (key) =>
  document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
const navigation = (act) => new Promise((resolve) => (addEventListener("hashchange", resolve), act()));
const follow = (selector, text) => navigation(() => find(selector, text).click());

function type(text) {
  document.activeElement.value = text;
  document.activeElement.dispatchEvent(new Event("input"));
}

async function check(script) {
  // Until then, going to another address leaves no entry in the history.
  await new Promise((resolve) => addEventListener("load", () => setTimeout(resolve)));
  await laidOut();
  const answer = await script().catch((error) => `${error}\n${error.stack}`);
  const line = `ANSWER${[...new TextEncoder().encode(JSON.stringify(answer))]}ANSWER\n`;
  (window.dump ?? console.log)(line);
}
