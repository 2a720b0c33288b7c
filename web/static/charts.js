// Draws every [data-figure] element in the page's own colours, and again when they change.
function drawCharts() {
  const style = getComputedStyle(document.body);
  const colour = (name) => style.getPropertyValue(`--${name}`).trim();
  const axis = { gridcolor: colour("line"), zerolinecolor: colour("line"), automargin: true, ticklabelstandoff: 6 };
  const template = {
    data: { bar: [{ error_x: { color: colour("text"), thickness: 1.5 } }] },
    layout: {
      font: { family: style.fontFamily, size: 12, color: colour("text") },
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      colorway: [colour("series-1"), colour("series-2")],
      margin: { l: 8, r: 16, t: 8, b: 8 },
      showlegend: false,
      dragmode: false,
      xaxis: axis,
      yaxis: axis,
    },
  };
  for (const element of document.querySelectorAll("[data-figure]")) {
    const { data, layout } = JSON.parse(element.dataset.figure);
    element.style.height = `${layout.height}px`;
    Plotly.react(element, data, { ...layout, template }, { displayModeBar: false, responsive: true });
  }
}

drawCharts();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
