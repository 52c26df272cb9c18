// An OpenID Connect provider on loopback: `node serve.mjs PORT WARD_URL`. Any password will do.

import Provider from "oidc-provider";

const CLAIMS = {
  ann: { groups: ["micu-nurses", "choir"] },
  bob: { groups: ["staff"] },
  cat: { groups: ["staff"] },
  porter: { groups: ["choir"] },
  // As Entra ID has it for someone in over 200 groups.
  joiner: {
    _claim_names: { groups: "src1" },
    _claim_sources: { src1: { endpoint: "https://graph.example.org/getMemberObjects" } },
  },
};
const [port, ward] = process.argv.slice(2);

new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "ward", client_secret: "s", redirect_uris: [`${ward}/auth/callback`] }],
  pkce: { required: () => true },
  claims: { email: ["email"], profile: ["groups"] },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, email: `${sub}@example.org`, ...CLAIMS[sub] }),
  }),
}).listen(Number(port), "127.0.0.1", () => console.log("listening"));
