// Tandem also gives advice within results, messages and the fixed phrases' replies, among words that are not its own.
// So each rule here fits Tandem's exact words, and all around them stays as it is. Hints, which are all advice, are in hints.ts.

import { withLabels } from "../budgets/meter";

const rules: [fits: RegExp, text: string][] = [
  [/locked until `tandem undo \w+` or `tandem runs keep \w+`/, "locked until someone presses Undo or Keep as it is"],
  [/`tandem undo \w+` (takes that back|reverts it)/, "Undo takes that back"],
  [/Run the undo without --approve to choose them/, "Press Undo again to choose them"],
  [/`tandem get PATTERN` lists one/, "search Channels for a pattern to list one"],
  [/`tandem snapshots diff` lists all/, "Snapshots lists all"],
  [/`tandem snapshots list` lists the snapshots/, "The Snapshots page lists them"],
  [/`tandem snapshots save FILE` saves/, "Save, on the Snapshots page, stores"],
  [/run it with `tandem procedures run [\w-]+ KEY=VALUE`/, "run it from the Procedures page"],
  [/`tandem procedures list` lists the procedures/, "The Procedures page lists them"],
  [/`tandem watches firings (\w+|--unreviewed)` (shows more|lists them)/, "The Watches page $2"],
  [/`tandem watches accept \w+` or `tandem watches dismiss \w+` records your review/, "Open it in Watches to accept or dismiss it"],
  [/or use `tandem watches add`/, "or use the Watches page"],
  [/can approve: `tandem runs show (\w+)`/, "can approve: run $1, in Approvals"],
  [/`tandem code push TASK` shows one and asks/, "They wait in Approvals"],
  [/`tandem code push` shows that and asks/, "Push, on the run that made that change, shows it and asks"],
  [/find it with `tandem approvals list`, and reject it with a comment/, "open it there, comment, and press Send back"],
  [/^A rejection with a comment sends it back to the model/, "Send back gives the model your comments"],
  [/`\/stop` or `tandem stop` is the emergency stop/, "Press Emergency stop, or send `/stop`"],
  [/`tandem release`, or Release in the console's banner/, "press Release in the banner"],
  [/`tandem approvals approve ID`, or `reject`, or their buttons in the console/, "press Approve or Reject on the approval"],
  [/`tandem status` shows what is in force/, "the banners show what is in force"],
  [/`tandem tokens list` lists who/, "The Access page shows an admin who"],
  [/`tandem threads` lists the conversations/, "The list in Chat has the conversations"],
  [/`tandem tasks agents` lists the agent types/, "Agent, on the Tasks page, lists the agent types"],
  [/`tandem audit list` shows the audit log/, "The Audit page shows the log"],
  [/or use `tandem limits show CHANNEL`/, "or tick the channel in Channels"],
];

/** notePatterns lets a test see that each rule still fits something that the server says. */
export const notePatterns = rules.map(([fits]) => fits);

/** noteInConsoleTerms says Tandem's advice within a text in the console's buttons and pages. */
export function noteInConsoleTerms(text: string): string {
  return rules.reduce((said, [fits, instead]) => said.replace(fits, instead), withLabels(text));
}
