// Signs in with a token, or through the site's identity provider.

import { field } from "./dialog.js";
import { button, h, show } from "./dom.js";
import { banner } from "./frame.js";
import { keepToken, whyEnded } from "./session.js";

const RETURN_TO = "stream-ee-return-to";
const RETRY_MS = 2000;
const LAPSED = ": your sign-in has expired or was revoked, or that token is not known";
const REFUSALS = {
  group: "You are known, but are in no group that may use this page. Ask whoever looks after it.",
  overage:
    "Your organisation did not say which groups you are in, as you are in too many: Microsoft Entra ID lists 200 at most. Ask its administrator to send only the groups that are assigned to this application, or to use app roles.",
  remembered:
    "Your organisation did not confirm that it had just asked who you are, so this could be the last person's sign-in. Sign out of your organisation's account in this browser, and try again. If that does not help, tell whoever looks after this page.",
  revoked: "Your access to this page has been revoked. Ask whoever looks after it.",
  failed: "Signing in did not work. Try again. The server's log says what went wrong.",
};

/** From a token or a whole sign-in link, with whatever a terminal wrapped around it. */
export const tokenIn = (text) => text.replace(/\s/g, "").match(/see_[0-9a-f]+/)?.[0] ?? "unknown";

/** Back from the provider, goes on to the view that was asked for. Returns any refusal's name. */
export async function finishSignIn() {
  const [, kind, value] = location.hash.match(/^#(ticket|refused)=(\w+)$/) ?? [];
  if (!kind) return null;
  history.replaceState(null, "", sessionStorage.getItem(RETURN_TO) || "#/");
  sessionStorage.removeItem(RETURN_TO);
  if (kind === "refused") return Object.hasOwn(REFUSALS, value) ? value : "failed";
  const answer = await fetch("auth/token", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ ticket: value }),
  }).catch(() => null);
  if (!answer?.ok) return answer?.status === 403 ? "revoked" : "failed";
  keepToken(await answer.json());
  return null;
}

function goToProvider({ login }) {
  // A link is taken along, and not left here for the next person's Back.
  const link = location.search + location.hash;
  if (link) sessionStorage.setItem(RETURN_TO, link);
  history.replaceState(null, "", location.pathname);
  location.assign(login);
}

/** Null if there is none. Nobody can sign in while the daemon is down, so this waits for it. */
async function findProvider(meanwhile) {
  for (;;) {
    const answer = await fetch("auth/provider").catch(() => null);
    if (answer?.ok) return answer.json();
    meanwhile();
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

function sayWhyBlank(why) {
  document.title = "SIGNED OUT · stream-ee";
  const text = `You are signed out${why === "lapsed" ? LAPSED : ""}. Sign in to see the ward.`;
  show(document.getElementById("banners"), banner("This screen is not showing alerts", text));
}

export async function signInView(refusal) {
  const main = document.getElementById("main");
  if (whyEnded()) sayWhyBlank(whyEnded());
  function onsubmit(event) {
    event.preventDefault();
    keepToken(tokenIn(event.target.token.value));
    location.reload();
  }
  const provider = await findProvider(() =>
    show(main, h("p.card.sign-in", "The server does not answer. You can sign in once it does.")),
  );
  show(
    main,
    h(
      "form.card.sign-in",
      { onsubmit },
      h("h1.brand", h("img", { src: "page/icon.svg", alt: "" }), "stream-ee"),
      refusal && h("div.problems", { role: "alert" }, h("p", REFUSALS[refusal])),
      provider &&
        button(`Sign in with ${provider.label}`, () => goToProvider(provider), {
          class: "primary",
        }),
      field("Token or sign-in link", "token", {
        type: "password",
        required: true,
        // A saved password would be filled in for the next person.
        autocomplete: "one-time-code",
      }),
      h("button", { class: !provider && "primary" }, "Sign in"),
      !provider && [
        h(
          "p.note",
          "No token? Ask whoever runs stream-ee. Its first start prints a link, or writes it to ",
          h("code", "sign-in-link"),
          " in the data folder. For a new token, run",
        ),
        h("code", "stream-ee user add NAME --role responder --data-dir DIR"),
      ],
    ),
  );
  main.querySelector(provider ? "button" : "input").focus();
}
