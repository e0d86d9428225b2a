// An image with VCR's tagged boxes, which opens at the size of the window.

const TAG_COLOURS = ["#00e0ff", "#ffd23f", "#7dff4f", "#ff8ad8", "#ffffff", "#ffa060"];

/** `tags` maps each name to the left, top, right and bottom of its box, as fractions. */
function taggedImage({ uri, width, height }, tags, alt) {
  const boxes = Object.entries(tags).map(([name, [left, top, right, bottom]], number) =>
    element(
      "span.tagged",
      {
        style: {
          inset: [top, 1 - right, 1 - bottom, left].map(percent).join(" "),
          "--colour": TAG_COLOURS[number % TAG_COLOURS.length],
          "--left": left,
        },
      },
      element("b", {}, name),
    ),
  );
  const image = element(
    "span.image",
    { style: { "--ratio": width / height } },
    element("img", { src: uri, alt }),
    boxes,
  );
  return element("button.enlarge", { title: "Enlarge", onclick: () => enlarge(image) }, image);
}

function enlarge(image) {
  const dialog = element(
    "dialog.enlarged",
    { onclick: () => dialog.close(), onclose: () => dialog.remove() },
    image.cloneNode(true),
    element("button", {}, "Close"),
  );
  document.body.appendChild(dialog).showModal();
}
