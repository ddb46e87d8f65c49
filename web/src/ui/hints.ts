// The server writes its hints for a terminal. These rules say the same in the console's buttons, fields and pages.

/** A Sentence of a hint may lead to the page where it can be followed. */
export interface Sentence {
  text: string;
  href?: string;
}

/** A Rule replaces each sentence that fits it. In its address, RUN is the run that the sentence names. */
type Rule = [fits: RegExp, text: string, href?: string];

const rules: Rule[] = [
  [/`tandem release`, then `tandem undo/, "When it is safe, press Release in the banner, and then Undo or Keep as it is on the run."],
  [/^Put it back with `tandem undo/, "Open that run, and press Undo to put it back or Keep as it is to accept it.", "/runs/RUN"],
  [/`tandem undo.*`tandem runs keep/, "Look at the machine, then press Undo to go back or Keep as it is to stay."],
  [/^Restore again.*`tandem undo/, "Restore again once those channels are back, or press Undo."],
  [/^Once that is mended, run `tandem undo/, "Once that is mended, press Undo on the first run again.", "/runs/RUN"],
  [/^Run `tandem undo/, "Press Undo on the first run again.", "/runs/RUN"],
  [/^To withdraw your own request/, "To take back your own request, press Withdraw."],
  [/`tandem runs cancel/, "Cancel, on that run’s page, ends it and rolls it back.", "/runs/RUN"],
  [/`tandem runs show/, "The run’s page shows where it stands, what it did and its downloads.", "/runs/RUN"],
  [/`tandem runs list/, "Look for it in Runs.", "/runs"],
  [
    /^Raise the limit.*`tandem release/,
    "An admin raises a project’s limit in Budgets; or wait for the next day, and press Release in the banner.",
    "/budgets",
  ],
  [/^Raise the limit, or wait/, "An admin raises a project’s limit in Budgets; a daily one also has room the next day.", "/budgets"],
  [/^Raise the limit\.$/, "An admin raises a project’s limit in Budgets.", "/budgets"],
  [/^Otherwise a person runs `tandem release/, "Otherwise an operator presses Release in the banner once there is room."],
  [/^Once the cause.*`tandem release/, "Once the cause is mended, an operator presses Release in the banner."],
  [/`tandem release/, "When it is safe to go on, an operator presses Release in the banner."],
  [/`tandem status/, "The banners at the top show the stops in force."],
  [/`tandem approvals list/, "Approvals lists those that wait.", "/approvals"],
  [/^See what was decided/, "The approval shows what was decided."],
  [/`tandem approvals show/, "Read it as it is now, and then decide."],
  [/--only 1,3/, "Tick the actions to run, and change values in their fields."],
  [/^Look at the twin.*--approve/, "Look at the twin, or propose the plan and decide with no prediction."],
  [/without --approve.*--partial/, "Propose the plan, and decide about the rest in its approval."],
  [/without --approve/, "Propose the plan, and read the prediction before you decide."],
  [/`tandem find --refresh/, "When the devices are up, an admin can refresh the catalog at the server."],
  [/^Check the name with `tandem find`, that its server/, "Check the name in Channels, and that its server is up.", "/channels"],
  [/`tandem find`, and that the archiver/, "Check the name in Channels, and that the archiver records it.", "/channels"],
  [/`tandem find/, "Search for it in Channels.", "/channels"],
  [/`tandem (get|limits show)/, "Tick the channel in Channels to see its value and its limits.", "/channels"],
  [/`tandem (history|plot|display)/, "Tick the channels in Channels to plot them.", "/channels"],
  [/`tandem threads/, "Search the conversations in Chat.", "/chat"],
  [/conversation with \/clear/, "Send less at once, or press New conversation in Chat."],
  [/\/provider in the chat/, "Choose one from the Model list, or have a [models.NAME] table added to tandem.toml."],
  [/`tandem snapshots diff/, "Choose it in Snapshots to see its entries.", "/snapshots"],
  [/`tandem code push \S+` tries again/, "Press Push to try again."],
  [/`tandem code push \S+` shows what/, "Push, on the run that last committed to it, shows what it holds now.", "/code"],
  [/as in tandem code run/, "Say what to change, in Code.", "/code"],
  [/^Configure a model.*--model/, "Have a [models.NAME] table added to tandem.toml: see docs/models.md."],
  [/^A --plan-file needs none/, ""],
  [/--charge/, "Fill in Charge and Unpaired to suit the molecule."],
  [/--cycles/, "Open the run’s last.xyz as the geometry, or raise Most cycles."],
  [/`tandem jobs run KIND/, "Correct the job’s fields."],
  [/`tandem jobs run` makes/, "Open a file with one molecule."],
  [/`tandem procedures (list|show)/, "Procedures lists them, with what each takes.", "/procedures"],
  [/`tandem watches (list|firings)/, "Watches lists them, with their firings.", "/watches"],
  [/`tandem watches remove/, "A person removes it, in Watches.", "/watches"],
  [/`tandem tokens list/, "Access lists the tokens.", "/access"],
  [/^(Give a valid token|Put your own token)/, "Log in with your own token."],
  [/^Someone else must decide.*TANDEM_TOKEN/, "Someone else must decide, logged in with their own token."],
  [/^(`tandem tokens create` makes one|An admin makes one)/, "An admin makes one in Access."],
  [/^Add --help/, "Correct it, and try again."],
  [/^The server's \/docs page describes/, "Correct what the message names, and try again."],
  [/report it with the command/, "If it persists, tell an admin what you pressed."],
];

/** hintPatterns lets a test see that each rule still fits something that the server says. */
export const hintPatterns = rules.map(([fits]) => fits);

function translated(sentence: string): Sentence | undefined {
  const [, text, href] = rules.find(([fits]) => fits.test(sentence)) ?? [];
  if (text === undefined) return undefined;
  const run = /`tandem [a-z ]+ (r[0-9a-z]{10})`/.exec(sentence)?.[1];
  return { text, href: href?.includes("RUN") ? run && href.replace("RUN", run) : href };
}

/** placed says, after a sentence's last command, where that is typed. */
function placed(sentence: string): string {
  if (sentence.includes("server's host")) return sentence;
  return sentence.replace(/^.*(`tandem [^`]*`|\s--[a-z-]+( [A-Z\d]\w*)?|\/skill in the chat)/, "$& (at the server’s terminal)");
}

/** inConsoleTerms rewrites a hint. What the console cannot do keeps its command, and says where that is typed. */
export function inConsoleTerms(hint: string): Sentence[] {
  return hint
    .split(/(?<=\.) (?=[A-Z`])/)
    .map((one) => translated(one) ?? { text: placed(one) })
    .filter(({ text }) => text);
}
