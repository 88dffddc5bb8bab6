/* Describes standing orders and their decisions. */
#pragma once

#include "client/nntctl/json.h"
#include "client/nntctl/text.h"

/* `item` is an nnt_tune_order_info. */
json_t *ctl_order_json(const void *item);

/* Such as "under way as run 3", or "waiting, with 12 of 50 new samples". */
ctl_phrase ctl_order_standing(const nnt_tune_order_info *order);

/* NULL before the first. */
const nnt_tune_decision_info *ctl_latest_decision(const nnt_tune_order_info *order);

void ctl_say_decision(const nnt_tune_decision_info *decision);
void ctl_say_order(const nnt_tune_order_info *order);
void ctl_say_orders(const nnt_tune_order_list *orders);
