/* Training and evaluation. Include <nnt/nnt.h>, which states the conventions. */
#ifndef NNT_TRAIN_H
#define NNT_TRAIN_H

#include <nnt/classes.h>
#include <nnt/client.h>

NNT_BEGIN_C

typedef struct nnt_score {
    double loss;
    double accuracy; /* 0 to 1, or NaN if there is none. */
    uint64_t samples;
    /* From nnt_eval(), for a classifier with up to 65,536 classes. Otherwise NULL. */
    nnt_class_report *classes;
} nnt_score;

/* Starts a run and gives its id, without waiting for it. Options:
 *   data=D, valid=D, test=D  D is "random:N", or else the name of a stored dataset, or else a file
 *                            that is sent for this run only. Without data, the model's
 *                            own dataset sections stand in for those that are not given
 *   labels=FILE, valid_labels=FILE, test_labels=FILE, scale=X  for files, as in nnt_dataset_add()
 *   and its options for classes, images and tables. What they leave open is as the weights' data
 *   was read, and the other files are read as the training data is
 *   steps=N                  run exactly N steps
 *   seed=N, threads=N
 *   memory=SIZE              its budget: the most that it may have resident, such as 64M or 1.5G.
 *                            Too little fails with -ENOSPC, naming the least that would do
 *   checkpoint_every=STEPS
 *   valid_split=SHARE        validate on exactly this share of each class, chosen by the seed
 *   holdout=SHARE            validate on a stable share of the data, such as 0.2, instead of valid
 *   time_limit=SECONDS, write_limit=SIZE  at either, it ends with what it has
 *   profile=true             measure each op and layer, for `profile` in nnt_run_info
 *   background=true          train on spare time only; the result becomes current only if it beats
 *                            the current weights on validation, which defaults to holdout=0.2
 *   guard=D, guard_labels=FILE  in the background, the result must also be no worse on these
 * Any other is a setting, as in nnt_model_add(), for this run only: "epochs=5", "batch_size=32". */
int nnt_train(nnt_client *client, const char *model, nnt_options options, uint64_t *run,
              nnt_error *err);

/* Scores the current weights. Takes data, labels, scale, seed, threads, memory, settings, and the
 * options for classes, images and tables, but for those that standardise.
 * Without data, it uses the model's own test set, or else its validation set. */
int nnt_eval(nnt_client *client, const char *model, nnt_options options, nnt_score **score,
             nnt_error *err);

NNT_END_C

#endif
