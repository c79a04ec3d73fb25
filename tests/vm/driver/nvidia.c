// SPDX-License-Identifier: MIT
// A stand-in for NVIDIA's kernel module: its major number and its files in /proc, for one GPU.
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>

#define NVIDIA_MAJOR 195
#define DRIVER_VERSION "@VERSION@"

// Whoever has the device open keeps the module loaded, as with the real one.
static const struct file_operations device = { .owner = THIS_MODULE };
static struct proc_dir_entry *folder;

static int show_version(struct seq_file *file, void *unused)
{
	seq_puts(file, "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  " DRIVER_VERSION
		       "  Stand-in Build\n");
	return 0;
}

static int show_gpu(struct seq_file *file, void *unused)
{
	seq_puts(file, "Model: \t\t Stand-in GPU\nBus Location: \t 0000:80:00.0\nDevice Minor: \t 0\n");
	return 0;
}

static int __init load(void)
{
	int error = register_chrdev(NVIDIA_MAJOR, "nvidia", &device);

	if (error)
		return error;
	folder = proc_mkdir("driver/nvidia", NULL);
	proc_create_single("version", 0444, folder, show_version);
	proc_create_single("information", 0444,
			   proc_mkdir("0000:80:00.0", proc_mkdir("gpus", folder)), show_gpu);
	return 0;
}

static void __exit unload(void)
{
	proc_remove(folder);
	unregister_chrdev(NVIDIA_MAJOR, "nvidia");
}

module_init(load);
module_exit(unload);
MODULE_DESCRIPTION("A stand-in for NVIDIA's driver");
MODULE_VERSION(DRIVER_VERSION);
MODULE_LICENSE("Dual MIT/GPL");
