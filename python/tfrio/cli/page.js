// Shows the gallery a page at a time. Without this script, all records show at once.
const pageSize = 12;
const cards = [...document.querySelectorAll("#gallery > article")];
const pages = Math.ceil(cards.length / pageSize);
const [previous, place, next] = ["previous", "place", "next"].map((id) => document.getElementById(id));
let current = 0;

function show(page) {
  current = page;
  cards.forEach((card, number) => (card.hidden = Math.floor(number / pageSize) !== page));
  place.textContent = `Page ${page + 1} of ${pages}`;
  previous.disabled = page === 0;
  next.disabled = page === pages - 1;
}

if (pages > 1) {
  previous.addEventListener("click", () => show(current - 1));
  next.addEventListener("click", () => show(current + 1));
  place.parentElement.hidden = false;
  show(0);
}
