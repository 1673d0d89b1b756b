import shop.webhooks
