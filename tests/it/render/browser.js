// What the tests' scripts use to act on a page and read it.

const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((node) => node.textContent);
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
  const answer = await script().catch((error) => error.stack);
  document.body.textContent = `ANSWER${[...new TextEncoder().encode(JSON.stringify(answer))]}ANSWER`;
}
