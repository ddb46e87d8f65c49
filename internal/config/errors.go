package config

import "errors"

// Errors is the [errors] table.
type Errors struct {
	ReportEvery Duration `toml:"report_every" doc:"How often the server posts a report of errors to errors.webhook. With 0, it posts none."`
	Webhook     Webhook  `toml:"webhook"`
}

func (e Errors) validate() error {
	if e.ReportEvery.Duration > 0 && e.Webhook.URL == "" && e.Webhook.URLEnv == "" {
		return errors.New("errors.report_every needs errors.webhook.url or url_env")
	}
	return e.Webhook.validate("errors.webhook")
}
