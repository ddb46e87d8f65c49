package config

import "errors"

// Errors is the [errors] table.
type Errors struct {
	ReportEvery Duration `toml:"report_every" doc:"How often the server posts a report of errors to errors.webhook. With 0, it posts none."`
	Webhook     Webhook  `toml:"webhook"`
}

func (e Errors) validate() error {
	switch w := e.Webhook; {
	case w.URL != "" && w.URLEnv != "":
		return errors.New("errors.webhook takes url or url_env, not both")
	case e.ReportEvery.Duration < 0:
		return errors.New("errors.report_every cannot be negative")
	case e.ReportEvery.Duration > 0 && w.URL == "" && w.URLEnv == "":
		return errors.New("errors.report_every needs errors.webhook.url or url_env")
	}
	return webAddress("errors.webhook.url", e.Webhook.URL)
}
