// The audit: who saw or exported which subject.

import { download, explain } from "./api.js";
import { field } from "./dialog.js";
import { button, h, section, show, table, toast } from "./dom.js";
import { filter, listing } from "./listing.js";
import { clock, when } from "./words.js";

const ACTIONS = {
  viewed: "Opened the subject's page",
  exported: "Exported",
  listed: "Saw on the ward or in a list",
  "saw on a handover": "Saw on a handover",
  "printed on a handover": "Printed on a handover",
  "signed in": "Signed in",
  "read the audit": "Read the audit",
};

export function auditView(main, _, signal) {
  const query = { timezone: Intl.DateTimeFormat().resolvedOptions().timeZone };
  const [subjects, users] = [nameField("Subject", "subject"), nameField("User", "user")];
  const visits = listing(
    {
      path: "audit",
      query,
      filters: [
        subjects,
        users,
        filter.choice("Did", "action", Object.entries(ACTIONS)),
        field("From", "from", { type: "date" }),
        field("To", "to", { type: "date" }),
        filter.search("Any word"),
      ],
      draw(rows) {
        subjects.suggest(rows.map((row) => row.subject));
        users.suggest(rows.map((row) => row.user));
        return visitTable(rows);
      },
      none: "Nobody has seen a subject yet.",
      whyNone: (/** @type {Api["AuditPage"]} */ { mistaken_names: { subject, user } }) =>
        (subject || user) &&
        h("div", subject && subjects.offer(subject), user && users.offer(user)),
      limit: 25,
    },
    signal,
  );
  const save = () =>
    download("audit.csv", { ...query, ...visits.filters() }, "audit.csv").catch((error) =>
      toast(explain(error)),
    );
  main.append(
    h("h1.spoken", "Audit"),
    section(
      "Who saw whom",
      h("p.note", `Days and times are those of ${query.timezone}, in the download too.`),
      h("div.buttons", button("Download CSV", save)),
      visits,
    ),
  );
}

/** Only a whole name matches, so it offers those that have been listed. */
function nameField(label, name) {
  const [known, list] = [new Set(), h("datalist", { id: `${name}-names` })];
  const input = field(label, name, { type: "search", list: list.id, placeholder: "Whole name" });
  function suggest(names) {
    for (const each of names) if (each) known.add(each);
    show(
      list,
      [...known].sort().map((value) => h("option", { value })),
    );
  }
  const box = input.querySelector("input");
  function choose(value) {
    box.value = value;
    box.focus();
    box.dispatchEvent(new Event("input", { bubbles: true }));
  }
  const offer = (names) => [
    h(
      "p",
      h("b", `No row has that ${name}. The name must be exact.`),
      names.length > 0 ? " Did you mean:" : " Try a part of it.",
    ),
    h(
      "div.buttons",
      names.map((each) => button(each, () => choose(each), { "data-key": each })),
    ),
  ];
  return Object.assign(h("div", input, list), { suggest, offer });
}

/** @param {Api["VisitView"][]} visits */
const visitTable = (visits) =>
  table(
    ["When", "Who", "Did", "Subject"],
    visits.map(({ seq, first, last, user, action, subject }) => [
      seq,
      [when(first), clock(last) !== clock(first) && [" to ", when(last)]],
      user,
      ACTIONS[action],
      subject,
    ]),
  );
