// Pointing at a row, or tabbing to it, shows its box alone.

for (const card of document.querySelectorAll("article")) {
  const marks = card.querySelectorAll(".mark");
  card.querySelectorAll("tbody tr").forEach((row, index) => {
    const show = () => marks[index].classList.add("chosen");
    const hide = () => marks[index].classList.remove("chosen");
    Object.assign(row, { onpointerenter: show, onfocus: show, onpointerleave: hide, onblur: hide });
  });
}

// In the live demo the page lies in a frame, which should not scroll by itself.
if (frameElement) {
  new ResizeObserver(() => (frameElement.style.height = `${document.body.offsetHeight + 1}px`)).observe(document.body);
}
