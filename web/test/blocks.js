const x = Array.from({ length: 25 }, (_, i) => i);

/** One of each type of block that a model can give, except an image, which needs a run's artifact. */
export const blocks = [
  {
    type: "panel",
    title: "Ring",
    panel: {
      items: [
        { label: "Beam current", value: "299.8", units: "mA", status: "ok" },
        { label: "Lifetime", value: "11.2", units: "h", status: "warning" },
        { label: "Cell 12 pressure", value: "8.1e-9", units: "mbar", status: "alarm" },
      ],
    },
  },
  { type: "text", text: "The lifetime follows the **pressure** in cell 12." },
  {
    type: "chart",
    title: "Lifetime",
    chart: {
      x_label: "hour",
      y_label: "h",
      series: [
        { name: "today", x, y: x.map((at) => 14 - at / 9) },
        { name: "yesterday", x, y: x.map((at) => 14 + Math.sin(at) / 9) },
      ],
    },
  },
  {
    type: "table",
    title: "Gauges",
    table: {
      columns: ["cell", "mbar"],
      rows: [
        ["11", "4e-10"],
        ["12", "<b>8.1e-9</b>"],
      ],
    },
  },
  { type: "json", title: "Finding", json: { cell: 12, cause: "outgassing" } },
  {
    type: "form",
    title: "Next step",
    form: {
      submit: "Go on",
      fields: [
        { name: "plane", label: "Plane", type: "choice", choices: ["x", "y"], required: true },
        { name: "amplitude", label: "Amplitude (A)", type: "number", default: "0.5" },
        { name: "note", label: "Note", type: "text" },
        { name: "log", label: "Post to the logbook", type: "boolean", default: "yes" },
      ],
    },
  },
];
