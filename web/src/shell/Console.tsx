import { useEffect, type ReactNode } from "react";
import { connect, useConnection } from "../api/connection";
import { Panels } from "../channels/panels";
import { Loading, Part } from "../ui/Notice";
import { Banners } from "./Banners";
import { Login } from "./Login";
import { Navigation } from "./Navigation";
import { Pages } from "./Pages";
import { Toasts } from "./Toasts";
import { TopBar } from "./TopBar";

export function Console(): ReactNode {
  useEffect(() => void connect(), []);
  const state = useConnection((c) => c.state);
  // Pages read nothing until the stream's start is fixed, or an event could fall between the two.
  const started = useConnection((c) => c.overview !== undefined);
  if (state === "logged out") return <Login ended={started} />;
  return (
    <div className="shell">
      <a className="skip" href="#page">
        Skip to the page
      </a>
      <TopBar />
      <Part what="the warnings">
        <Banners />
      </Part>
      <Navigation />
      <main id="page" tabIndex={-1}>
        <Panels>{started ? <Pages /> : <Loading what="the console" />}</Panels>
      </main>
      <Part what="the notifications">
        <Toasts />
      </Part>
    </div>
  );
}
